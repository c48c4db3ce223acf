#include "diagnose/diagnose.h"

#include <stdlib.h>

#include "diagnose/findings.h"

/* Each round holds one more cause still, to see what it was hiding. */
enum { MOST_ROUNDS = 5 };

typedef struct {
    const sb_reruns *reruns;
    sb_report *report;
    const sb_pair *pair;
    sb_pair rerun; /* what `pair` points to, from the second round on */
    sb_pins pins;
    sb_roots roots;
    sb_suspects suspects;
    bool has_new_pins, has_new_pair;
} diagnosis;

static void find(diagnosis *self, sb_finding finding) {
    sb_add_finding(&self->report->findings, finding);
}

static bool is_fixed_run(const diagnosis *self) {
    return *self->pair->runs[0]->seed;
}

static sb_status rerun_with(const diagnosis *self, uint64_t pin, sb_pair *pair) {
    sb_pins pins = self->pins;
    sb_add_pin(&pins, pin);
    return self->reruns->run_pair(self->reruns->context, &pins, pair);
}

static sb_status is_gone_with(const diagnosis *self, uint64_t pin, const sb_root *root, bool *is_gone) {
    sb_pair pair = {0};
    sb_status status = rerun_with(self, pin, &pair);
    if (status == SB_OK)
        status = sb_lacks_root(&pair, root, is_gone);
    sb_free_pair(&pair);
    return status;
}

/* Takes over `next`. The roots and the suspects are no longer good. */
static void go_on_with(diagnosis *self, sb_pair *next) {
    sb_free_pair(&self->rerun);
    self->rerun = *next;
    *next = (sb_pair){0};
    self->pair = &self->rerun;
    self->has_new_pair = true, self->has_new_pins = false;
}

static sb_status rerun_with_new_pins(diagnosis *self) {
    sb_pair pair = {0};
    sb_status status = self->reruns->run_pair(self->reruns->context, &self->pins, &pair);
    if (status == SB_OK && pair.verdict != SB_TROUBLE)
        go_on_with(self, &pair);
    sb_free_pair(&pair);
    self->has_new_pins = false;
    return status;
}

static sb_status explain_kernel(diagnosis *self, const sb_root *root) {
    if (self->report->change_count) {
        find(self, sb_finding_at_root(SB_CAUSE_ENVIRONMENT, root, SB_SUSPECTED));
        return SB_OK;
    }
    const sb_site *tuner = sb_first_site_of(self->pair->runs[0], "autotuning");
    if (tuner && tuner->flags & SB_NOTE_RUN_CURES && root->is_on_gpu && strstr(root->op, "conv")) {
        bool is_tuning = !(root->op_flags & SB_OP_BACKWARD);
        if (self->reruns)
            SB_TRY(is_gone_with(self, sb_pin_key(tuner->kind, tuner->place.file, tuner->place.line), root,
                                &is_tuning));
        if (is_tuning) {
            sb_finding finding = sb_finding_at_site(SB_CAUSE_AUTOTUNING, tuner, root,
                                                    self->reruns ? SB_CURED_BY_PIN : SB_SUSPECTED);
            snprintf(finding.op, sizeof finding.op, "%s", root->op);
            find(self, finding);
            return SB_OK;
        }
    }
    /* A large input is not digested at each use. If something wrote to it unseen, the op is innocent. */
    uint64_t every_input = sb_pin_key(SB_PIN_EVERY_INPUT, "", 0);
    bool is_in_doubt = root->has_unseen_inputs && !sb_find_traced_op(root->op, root->is_on_gpu) &&
                       !sb_has_pin(&self->pins, every_input);
    if (is_in_doubt && self->reruns) {
        sb_pair pair = {0};
        sb_status status = rerun_with(self, every_input, &pair);
        sb_add_pin(&self->pins, every_input);
        if (status == SB_OK && pair.verdict == SB_DIFFERS)
            go_on_with(self, &pair);
        sb_free_pair(&pair);
        if (status != SB_OK || self->has_new_pair)
            return status;
    }
    find(self, sb_finding_at_root(SB_CAUSE_NONDETERMINISTIC_KERNEL, root,
                                  is_in_doubt ? SB_SUSPECTED : SB_SEEN_IN_TRACE));
    return SB_OK;
}

static bool is_at(const sb_suspect *suspect, const char *kind, sb_place place) {
    return strcmp(suspect->kind->name, kind) == 0 && suspect->site.place.line == place.line &&
           strcmp(suspect->site.place.file, place.file) == 0;
}

static const sb_suspect *suspect_at(const diagnosis *self, const char *kind, sb_place place) {
    for (size_t i = 0; i < self->suspects.count; i++) {
        const sb_suspect *suspect = &self->suspects.items[i];
        if (is_at(suspect, kind, place) && strncmp(suspect->site.subject, "PyTorch", 7) == 0)
            return suspect;
    }
    return NULL;
}

static void hold_pool_of(diagnosis *self, const sb_suspect *member) {
    size_t before = self->pins.count;
    for (size_t i = 0; i < self->suspects.count; i++)
        if (sb_are_pooled(member, &self->suspects.items[i]))
            sb_add_pin(&self->pins, sb_pin_of(&self->suspects.items[i]));
    self->has_new_pins |= self->reruns && self->pins.count > before;
}

static const sb_root *indirect_root(const diagnosis *self, sb_root_kind kind) {
    for (size_t i = 0; i < self->roots.count; i++)
        if (self->roots.items[i].is_indirect && self->roots.items[i].kind == kind)
            return &self->roots.items[i];
    return NULL;
}

static sb_finding finding_of_culprit(const diagnosis *self, const sb_suspect *culprit, const sb_root *root) {
    if (!(culprit->kind->traits & SB_NO_LINE))
        return sb_finding_of_suspect(culprit, root, SB_CURED_BY_PIN);
    sb_cause_id cause = culprit->kind->cause;
    const sb_root *allocation = root->kind == SB_ROOT_UNFILLED ? root : indirect_root(self, SB_ROOT_UNFILLED);
    if (cause == SB_CAUSE_UNINITIALISED_MEMORY && allocation)
        return sb_finding_at_root(cause, allocation, SB_CURED_BY_PIN);
    sb_finding finding = sb_finding_at_root(cause, root, SB_CURED_BY_PIN);
    finding.why = "it happens within a library or native code, and this line is where the result first shows";
    finding.fixed_by_run = sb_causes[cause].fixed_by_run;
    return finding;
}

static sb_status add_lineless_suspect(diagnosis *self, const char *kind, bool is_likeliest) {
    SB_TRY(SB_RESERVE(self->suspects, 1));
    sb_suspect *items = self->suspects.items;
    size_t at = is_likeliest ? 0 : self->suspects.count;
    memmove(items + at + 1, items + at, (self->suspects.count++ - at) * sizeof *items);
    items[at] = (sb_suspect){
        sb_note_kind_named(kind), {.subject = "", .place = {"", "", "", 0, 0}}, self->pair->runs[0]};
    return SB_OK;
}

/* The user's own differentiable function, or an extension, is one kernel: its threads are its own affair. */
static bool is_within_kernel(const sb_root *root) {
    return root->op_flags & SB_OP_CUSTOM;
}

/* A seed is mostly made at one line and set at others. If pinning that one cures too, it is to blame. */
static sb_status blame_origin(diagnosis *self, const sb_root *root, const sb_suspects *origins,
                              sb_conviction *of_seed, sb_finding *finding) {
    const sb_suspect *pid = NULL;
    for (size_t i = 0; i < origins->count; i++) {
        const sb_suspect *origin = &origins->items[i];
        if (is_at(origin, origin->kind->name, of_seed->culprits[0]->site.place))
            return SB_OK;
        if (strcmp(origin->site.subject, "os.getpid()") == 0)
            pid = origin;
    }
    sb_conviction conviction;
    sb_status status = sb_convict(*self->reruns, &self->pins, origins, root, &conviction);
    if (status == SB_OK && conviction.count) {
        *finding =
            sb_finding_at_site(SB_CAUSE_VARYING_SEED, &conviction.culprits[0]->site, root, SB_CURED_BY_PIN);
        sb_free_pair(&of_seed->pair);
        of_seed->pair = conviction.pair, of_seed->pins = conviction.pins;
        return SB_OK;
    }
    if (pid) /* which cannot be pinned */
        *finding = sb_finding_at_site(SB_CAUSE_VARYING_SEED, &pid->site, root, SB_SUSPECTED);
    sb_free_pair(&conviction.pair);
    return status;
}

static sb_status report_culprits(diagnosis *self, const sb_root *root, sb_conviction *conviction) {
    sb_status status = SB_OK;
    for (size_t i = 0; i < conviction->count; i++) {
        const sb_suspect *culprit = conviction->culprits[i];
        sb_finding finding = finding_of_culprit(self, culprit, root);
        sb_suspects origins = {0};
        if (conviction->count == 1 && culprit->kind->cause == SB_CAUSE_VARYING_SEED &&
            (status = sb_list_origins(&self->suspects, culprit, &origins)) == SB_OK)
            status = blame_origin(self, root, &origins, conviction, &finding);
        free(origins.items);
        find(self, finding);
    }
    return status;
}

static sb_status try_suspects(diagnosis *self, const sb_root *root, bool *is_explained) {
    size_t kept = 0;
    for (size_t i = 0; i < self->suspects.count; i++)
        if (!is_within_kernel(root) || self->suspects.items[i].kind->cause != SB_CAUSE_ARRIVAL_ORDER)
            self->suspects.items[kept++] = self->suspects.items[i];
    self->suspects.count = kept;
    /* With nothing else to go on, an innocent pin could only be convicted by luck. */
    if (!is_within_kernel(root) || root->kind == SB_ROOT_UNFILLED) {
        if (!is_fixed_run(self))
            SB_TRY(add_lineless_suspect(self, SB_PIN_HASH_SEED, false));
        bool has_array = false;
        for (size_t i = 0; i < kept; i++)
            has_array |= self->suspects.items[i].kind->cause == SB_CAUSE_UNINITIALISED_MEMORY;
        SB_TRY(add_lineless_suspect(self, SB_PIN_FILL,
                                    root->kind == SB_ROOT_UNFILLED ||
                                        (!has_array && indirect_root(self, SB_ROOT_UNFILLED))));
    }
    sb_conviction conviction;
    sb_status status = sb_convict(*self->reruns, &self->pins, &self->suspects, root, &conviction);
    *is_explained = status == SB_OK && conviction.count;
    if (*is_explained) {
        status = report_culprits(self, root, &conviction);
        self->pins = conviction.pins;
        go_on_with(self, &conviction.pair);
    }
    sb_free_pair(&conviction.pair);
    return status;
}

static const sb_site *first_differing_write(const sb_pair *pair) {
    const sb_trace *first = pair->runs[0];
    for (size_t i = 0; i < first->notes.count; i++) {
        const sb_note *note = &first->notes.items[i], *match = sb_matching_note(pair->runs[1], first, note);
        const sb_site *site = &first->sites.items[note->site];
        if (strcmp(site->kind, "outside-write") == 0 && (!match || match->value != note->value))
            return site;
    }
    return NULL;
}

static sb_status watch_memory(diagnosis *self, const sb_root *root, bool *is_explained) {
    sb_pins pins = self->pins;
    sb_add_pin(&pins, sb_pin_key(SB_PIN_FILL, "", 0));
    sb_add_pin(&pins, sb_pin_key("outside-write", root->place.file, root->place.line));
    sb_pair pair = {0};
    sb_status status = self->reruns->run_pair(self->reruns->context, &pins, &pair);
    const sb_site *write =
        status == SB_OK && pair.verdict == SB_DIFFERS ? first_differing_write(&pair) : NULL;
    if ((*is_explained = write)) {
        sb_finding finding =
            sb_finding_at_site(SB_CAUSE_NONDETERMINISTIC_KERNEL, write, root, SB_SEEN_IN_TRACE);
        snprintf(finding.module, sizeof finding.module, "%s", root->place.module);
        finding.summary = "a call wrote different values into a tensor";
        finding.why = "it writes through a raw pointer, so samebits cannot see within it or replace it";
        finding.fix = "make that code add up its terms in a fixed order";
        find(self, finding);
    }
    sb_free_pair(&pair);
    return status;
}

static const sb_suspect *first_suspect(const diagnosis *self, unsigned with, unsigned without) {
    for (size_t i = 0; i < self->suspects.count; i++) {
        unsigned traits = self->suspects.items[i].kind->traits;
        if ((traits & with) == with && !(traits & (without | SB_NO_LINE)))
            return &self->suspects.items[i];
    }
    return NULL;
}

static bool suspect_racy_op(diagnosis *self, const sb_root *root) {
    const sb_site *tuner = sb_first_site_of(self->pair->runs[0], "autotuning");
    const sb_site *op = sb_first_site_of(self->pair->runs[0], "racy-op");
    if (op)
        find(self, sb_finding_at_site(SB_CAUSE_NONDETERMINISTIC_KERNEL, op, root, SB_SUSPECTED));
    else if (tuner && tuner->flags & SB_NOTE_IS_RISK)
        find(self, sb_finding_at_site(SB_CAUSE_AUTOTUNING, tuner, root, SB_SUSPECTED));
    return self->report->findings.count;
}

static sb_finding finding_of_function(const sb_root *root) {
    sb_finding finding = sb_finding_at_root(SB_CAUSE_NONDETERMINISTIC_KERNEL, root, SB_SUSPECTED);
    *finding.op = '\0';
    snprintf(finding.subject, sizeof finding.subject, "the %s method of a torch.autograd.Function",
             finding.is_backward ? "backward" : "forward");
    finding.summary = "a function of your own gave different outputs";
    finding.why = "it computes outside PyTorch, so samebits cannot see within it or replace it";
    finding.fix = "make that code add up its terms in a fixed order";
    return finding;
}

/* The best that can be said without proof. Pins that were tried have cleared their suspects. */
static void guess(diagnosis *self, const sb_root *root) {
    const sb_suspect *likely = first_suspect(self, self->reruns ? SB_NO_PIN : 0, SB_COMMON);
    const sb_root *kernel = indirect_root(self, SB_ROOT_KERNEL);
    bool has_ops = self->pair->runs[0]->level == SB_LEVEL_OP;
    if (root->kind == SB_ROOT_UNFILLED && !self->reruns)
        find(self, sb_finding_at_root(SB_CAUSE_UNINITIALISED_MEMORY, root, SB_SUSPECTED));
    else if (is_within_kernel(root) && (!likely || likely->kind->cause == SB_CAUSE_ARRIVAL_ORDER))
        find(self, finding_of_function(root));
    else if (likely)
        find(self, sb_finding_of_suspect(likely, root, SB_SUSPECTED));
    else if (self->report->change_count)
        find(self, sb_finding_at_root(SB_CAUSE_ENVIRONMENT, kernel ? kernel : root, SB_SUSPECTED));
    else if (kernel)
        find(self, sb_finding_at_root(SB_CAUSE_NONDETERMINISTIC_KERNEL, kernel, SB_SUSPECTED));
    else if (!has_ops && suspect_racy_op(self, root))
        return;
    else if ((likely = first_suspect(self, 0, SB_COMMON)) || (likely = first_suspect(self, 0, 0)))
        find(self, sb_finding_of_suspect(likely, root, SB_SUSPECTED));
    else
        find(self, sb_finding_at_root(SB_CAUSE_UNKNOWN, root, SB_SUSPECTED));
}

/* For a root that the trace alone does not explain. */
static sb_status explain_by_notes(diagnosis *self, const sb_root *root) {
    bool is_first = !self->report->findings.count, is_explained = false;
    if (self->has_new_pins)
        return rerun_with_new_pins(self);
    /* What a known fault has set off through Python looks like a fault of its own. */
    if (!is_first && root->kind != SB_ROOT_UNFILLED && !first_suspect(self, 0, SB_COMMON | SB_NO_PIN) &&
        !self->rerun.runs[0])
        return SB_OK;
    /* Each further run would only leave more behind. */
    bool is_leftover = first_suspect(self, SB_NO_PIN, 0) && !first_suspect(self, 0, SB_COMMON | SB_NO_PIN) &&
                       root->kind >= SB_ROOT_ENTRY;
    if (self->reruns && !is_leftover)
        SB_TRY(try_suspects(self, root, &is_explained));
    if (!is_explained && self->reruns &&
        (root->kind == SB_ROOT_UNFILLED || root->kind == SB_ROOT_OUTSIDE_WRITE))
        SB_TRY(watch_memory(self, root, &is_explained));
    if (!is_explained && (is_first || (self->rerun.runs[0] && root == self->roots.items)))
        guess(self, root);
    return SB_OK;
}

static sb_status explain_roots(diagnosis *self) {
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
            find(self, sb_finding_of_suspect(unseeded, root, SB_SEEN_IN_TRACE));
            hold_pool_of(self, unseeded);
        } else if (root->kind == SB_ROOT_KERNEL && !is_shared) {
            SB_TRY(explain_kernel(self, root));
        } else if (!has_tried_notes) {
            has_tried_notes = true;
            SB_TRY(explain_by_notes(self, root));
        }
    }
    return self->has_new_pins ? rerun_with_new_pins(self) : SB_OK;
}

static void end(diagnosis *self) {
    sb_findings *findings = &self->report->findings;
    sb_free_pair(&self->rerun);
    free(self->suspects.items);
    if (findings->count == 0)
        findings->items[findings->count++] = sb_finding_at_root(
            SB_CAUSE_UNKNOWN, &(sb_root){.rank = -1, .op = "", .tensor = "", .place = {"", "", "", 0, 0}},
            SB_SUSPECTED);
}

sb_status sb_diagnose(const sb_pair *pair, const sb_reruns *reruns, sb_report *report) {
    diagnosis self = {.reruns = reruns, .report = report, .pair = pair, .has_new_pair = true};
    sb_status status = SB_OK;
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
    diagnosis self = {.report = report, .pair = pair};
    sb_status status = sb_find_roots(pair, &self.roots);
    const sb_root *root = self.roots.items;
    if (status == SB_OK)
        status = sb_list_suspects(pair, root->deadline, &self.suspects);
    if (status == SB_OK) {
        /* A first run that fills a cache differs from all later ones. */
        const sb_suspect *likely = first_suspect(&self, SB_NO_PIN, 0);
        likely = likely ? likely : first_suspect(&self, SB_BY_LUCK, SB_COMMON);
        if (likely || (!suspect_racy_op(&self, root) && (likely = first_suspect(&self, SB_BY_LUCK, 0))))
            find(&self, sb_finding_of_suspect(likely, root, SB_SUSPECTED));
    }
    end(&self);
    return status;
}
