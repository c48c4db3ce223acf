#include "diagnose/diagnose.h"

#include <stdlib.h>

#include "diagnose/diagnosis.h"

/* Each round holds one more cause still, to see what it was hiding. */
enum { MOST_ROUNDS = 5 };

static sb_status rerun_with_new_pins(sb_diagnosis *self) {
    sb_pair pair = {0};
    sb_status status = self->reruns->run_pair(self->reruns->context, &self->pins, &pair);
    if (status == SB_OK && pair.verdict != SB_TROUBLE)
        sb_go_on_with(self, &pair);
    sb_free_pair(&pair);
    self->has_new_pins = false;
    return status;
}

static const sb_suspect *suspect_at(const sb_diagnosis *self, const char *kind, sb_place place) {
    for (size_t i = 0; i < self->suspects.count; i++) {
        const sb_suspect *suspect = &self->suspects.items[i];
        const char *subject = suspect->site.subject;
        bool is_frameworks = strncmp(subject, "PyTorch", 7) == 0 || strncmp(subject, "TensorFlow", 10) == 0;
        if (sb_is_suspect_at(suspect, kind, place) && is_frameworks)
            return suspect;
    }
    return NULL;
}

static void hold_pool_of(sb_diagnosis *self, const sb_suspect *member) {
    size_t before = self->pins.count;
    for (size_t i = 0; i < self->suspects.count; i++)
        if (sb_are_pooled(member, &self->suspects.items[i]))
            sb_add_pin(&self->pins, sb_pin_of(&self->suspects.items[i]));
    self->has_new_pins |= self->reruns && self->pins.count > before;
}

/* For a root that the trace alone does not explain. */
static sb_status explain_by_notes(sb_diagnosis *self, const sb_root *root) {
    bool is_first = !self->report->findings.count, is_explained = false;
    if (self->has_new_pins)
        return rerun_with_new_pins(self);
    /* What a known fault has set off through Python looks like a fault of its own. */
    if (!is_first && root->kind != SB_ROOT_UNFILLED && !sb_first_suspect(self, 0, SB_COMMON | SB_NO_PIN) &&
        !self->rerun.runs[0])
        return SB_OK;
    /* Each further run would only leave more behind. */
    bool is_leftover = sb_first_suspect(self, SB_NO_PIN, 0) &&
                       !sb_first_suspect(self, 0, SB_COMMON | SB_NO_PIN) && root->kind >= SB_ROOT_ENTRY;
    if (self->reruns && !is_leftover)
        SB_TRY(sb_blame_notes(self, root, &is_explained));
    if (!is_explained && self->reruns &&
        (root->kind == SB_ROOT_UNFILLED || root->kind == SB_ROOT_OUTSIDE_WRITE))
        SB_TRY(sb_blame_outside_write(self, root, &is_explained));
    if (!is_explained && (is_first || (self->rerun.runs[0] && root == self->roots.items)))
        sb_guess(self, root);
    return SB_OK;
}

static sb_status explain_roots(sb_diagnosis *self) {
    SB_TRY(sb_find_roots(self->pair, &self->roots));
    bool has_tried_notes = false;
    for (size_t i = 0; i < self->roots.count && !self->has_new_pair; i++) {
        const sb_root *root = &self->roots.items[i];
        if (root->is_indirect)
            break;
        SB_TRY(sb_list_suspects(self->pair, root->deadline, &self->suspects));
        const sb_suspect *unseeded = root->has_drawn ? suspect_at(self, "unseeded-draw", root->place) : NULL;
        /* Another thread can draw between our look at the generator and the op's own. */
        bool is_shared = root->has_drawn && suspect_at(self, "shared-draw", root->place);
        if (unseeded) {
            sb_find(self, sb_finding_of_suspect(unseeded, root, SB_SEEN_IN_TRACE));
            hold_pool_of(self, unseeded);
        } else if (root->kind == SB_ROOT_COLLECTIVE) {
            sb_find(self, sb_finding_of_collective(root));
        } else if (root->kind == SB_ROOT_KERNEL && root->op_flags & SB_OP_OPENS) {
            SB_TRY(sb_blame_call(self, root));
        } else if (root->kind == SB_ROOT_KERNEL && !is_shared) {
            SB_TRY(sb_blame_kernel(self, root));
        } else if (!has_tried_notes) {
            has_tried_notes = true;
            SB_TRY(explain_by_notes(self, root));
        }
    }
    return self->has_new_pins ? rerun_with_new_pins(self) : SB_OK;
}

static void end(sb_diagnosis *self) {
    sb_findings *findings = &self->report->findings;
    sb_free_pair(&self->rerun);
    free(self->suspects.items);
    if (findings->count == 0)
        findings->items[findings->count++] = sb_finding_at_root(
            SB_CAUSE_UNKNOWN,
            &(sb_root){.ranks = SB_NO_RANKS, .op = "", .tensor = "", .place = {"", "", "", 0, 0}},
            SB_SUSPECTED);
}

sb_status sb_diagnose(const sb_pair *pair, const sb_reruns *reruns, sb_report *report) {
    sb_diagnosis self = {.reruns = reruns, .report = report, .pair = pair, .has_new_pair = true};
    sb_status status = report->needs_no_page ? SB_OK : sb_follow_reach(pair, &report->reach);
    for (int round = 0; round < MOST_ROUNDS && status == SB_OK; round++) {
        if (!self.has_new_pair || self.pair->verdict != SB_DIFFERS)
            break;
        self.has_new_pair = false;
        status = explain_roots(&self);
    }
    end(&self);
    /* These runs were made under `run`, and differ all the same. */
    for (size_t i = 0; *pair->runs[0]->seed && *pair->runs[1]->seed && i < report->findings.count; i++)
        report->findings.items[i].fixed_by_run = false;
    return status;
}

sb_status sb_diagnose_by_luck(const sb_pair *pair, sb_report *report) {
    sb_diagnosis self = {.report = report, .pair = pair};
    sb_status status = sb_find_roots(pair, &self.roots);
    const sb_root *root = self.roots.items;
    if (status == SB_OK)
        status = sb_list_suspects(pair, root->deadline, &self.suspects);
    if (status == SB_OK)
        sb_guess_by_luck(&self, root);
    end(&self);
    return status;
}
