/* Blames a line outside the framework, on the strength of reruns. */
#include <stdlib.h>

#include "diagnose/diagnosis.h"

static bool is_fixed_run(const sb_diagnosis *self) {
    return *self->pair->runs[0]->seed;
}

static sb_finding finding_of_culprit(const sb_diagnosis *self, const sb_suspect *culprit,
                                     const sb_root *root) {
    if (!(culprit->kind->traits & SB_NO_LINE))
        return sb_finding_of_suspect(culprit, root, SB_CURED_BY_PIN);
    sb_cause_id cause = culprit->kind->cause;
    const sb_root *allocation =
        root->kind == SB_ROOT_UNFILLED ? root : sb_indirect_root(self, SB_ROOT_UNFILLED);
    if (cause == SB_CAUSE_UNINITIALISED_MEMORY && allocation)
        return sb_finding_at_root(cause, allocation, SB_CURED_BY_PIN);
    sb_finding finding = sb_finding_at_root(cause, root, SB_CURED_BY_PIN);
    finding.why = "it happens within a library or native code, and this line is where the result first shows";
    finding.fixed_by_run = sb_causes[cause].fixed_by_run;
    return finding;
}

static sb_status add_lineless_suspect(sb_diagnosis *self, const char *kind, bool is_likeliest) {
    SB_TRY(SB_RESERVE(self->suspects, 1));
    sb_suspect *items = self->suspects.items;
    size_t at = is_likeliest ? 0 : self->suspects.count;
    memmove(items + at + 1, items + at, (self->suspects.count++ - at) * sizeof *items);
    items[at] = (sb_suspect){sb_note_kind_named(kind),
                             {.subject = "", .place = {"", "", "", 0, 0}},
                             self->pair->runs[0],
                             NULL,
                             false};
    return SB_OK;
}

/* A seed is mostly made at one line and set at others. If pinning that one cures too, it is to blame. */
static sb_status blame_origin(sb_diagnosis *self, const sb_root *root, const sb_suspects *origins,
                              sb_conviction *of_seed, sb_finding *finding) {
    const sb_suspect *pid = NULL;
    for (size_t i = 0; i < origins->count; i++) {
        const sb_suspect *origin = &origins->items[i];
        if (sb_is_suspect_at(origin, origin->kind->name, of_seed->culprits[0]->site.place))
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

static sb_status report_culprits(sb_diagnosis *self, const sb_root *root, sb_conviction *conviction) {
    sb_status status = SB_OK;
    for (size_t i = 0; i < conviction->count; i++) {
        const sb_suspect *culprit = conviction->culprits[i];
        sb_finding finding = finding_of_culprit(self, culprit, root);
        sb_suspects origins = {0};
        if (conviction->count == 1 && culprit->kind->cause == SB_CAUSE_VARYING_SEED &&
            (status = sb_list_origins(&self->suspects, culprit, &origins)) == SB_OK)
            status = blame_origin(self, root, &origins, conviction, &finding);
        free(origins.items);
        sb_find(self, finding);
    }
    return status;
}

sb_status sb_blame_notes(sb_diagnosis *self, const sb_root *root, bool *is_explained) {
    size_t kept = 0;
    for (size_t i = 0; i < self->suspects.count; i++)
        if (!sb_is_within_kernel(root) || self->suspects.items[i].kind->cause != SB_CAUSE_ARRIVAL_ORDER)
            self->suspects.items[kept++] = self->suspects.items[i];
    self->suspects.count = kept;
    /* With nothing else to go on, an innocent pin could only be convicted by luck. */
    if (!sb_is_within_kernel(root) || root->kind == SB_ROOT_UNFILLED) {
        if (!is_fixed_run(self))
            SB_TRY(add_lineless_suspect(self, SB_PIN_HASH_SEED, false));
        bool has_array = false;
        for (size_t i = 0; i < kept; i++)
            has_array |= self->suspects.items[i].kind->cause == SB_CAUSE_UNINITIALISED_MEMORY;
        SB_TRY(add_lineless_suspect(self, SB_PIN_FILL,
                                    root->kind == SB_ROOT_UNFILLED ||
                                        (!has_array && sb_indirect_root(self, SB_ROOT_UNFILLED))));
    }
    sb_conviction conviction;
    sb_status status = sb_convict(*self->reruns, &self->pins, &self->suspects, root, &conviction);
    *is_explained = status == SB_OK && conviction.count;
    if (*is_explained) {
        status = report_culprits(self, root, &conviction);
        self->pins = conviction.pins;
        sb_go_on_with(self, &conviction.pair);
    }
    sb_free_pair(&conviction.pair);
    return status;
}
