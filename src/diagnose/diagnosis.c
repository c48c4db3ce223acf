#include "diagnose/diagnosis.h"

void sb_find(sb_diagnosis *self, sb_finding finding) {
    sb_add_finding(&self->report->findings, finding);
}

void sb_go_on_with(sb_diagnosis *self, sb_pair *next) {
    sb_free_pair(&self->rerun);
    self->rerun = *next;
    *next = (sb_pair){0};
    self->pair = &self->rerun;
    self->has_new_pair = true, self->has_new_pins = false;
}

bool sb_is_suspect_at(const sb_suspect *suspect, const char *kind, sb_place place) {
    return strcmp(suspect->kind->name, kind) == 0 && suspect->site.place.line == place.line &&
           strcmp(suspect->site.place.file, place.file) == 0;
}

const sb_suspect *sb_first_suspect(const sb_diagnosis *self, unsigned with, unsigned without) {
    for (size_t i = 0; i < self->suspects.count; i++) {
        unsigned traits = self->suspects.items[i].kind->traits;
        if ((traits & with) == with && !(traits & (without | SB_NO_LINE)))
            return &self->suspects.items[i];
    }
    return NULL;
}

const sb_root *sb_indirect_root(const sb_diagnosis *self, sb_root_kind kind) {
    for (size_t i = 0; i < self->roots.count; i++)
        if (self->roots.items[i].is_indirect && self->roots.items[i].kind == kind)
            return &self->roots.items[i];
    return NULL;
}

bool sb_is_within_kernel(const sb_root *root) {
    return root->op_flags & SB_OP_CUSTOM;
}
