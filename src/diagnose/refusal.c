#include "diagnose/refusal.h"

#include <string.h>

#include "diagnose/causes.h"
#include "diagnose/characters.h"

void sb_describe_refusal(const sb_refusal *refusal, sb_text *text) {
    const sb_cause *cause = &sb_causes[SB_CAUSE_NONDETERMINISTIC_KERNEL];
    const sb_known_op *known = sb_find_known_op(refusal->op);
    sb_append(text, "samebits: %s: %s\n", cause->name,
              refusal->let_pass ? "this op was let through, so the run may not repeat"
                                : "this op cannot be made to repeat");
    sb_append(text, "  op      ");
    sb_append_plainly(refusal->op, text); /* it may hold the name of a TensorFlow node */
    sb_append(text, "\n");
    if (refusal->at) {
        sb_append(text, "  at      ");
        sb_append_plainly(refusal->at, text);
        sb_append(text, "\n");
    }
    const char *why = known ? known->why : cause->why;
    const char *way_out = known && known->way_out ? known->way_out : cause->fix;
    sb_append(text, "  why     %s\n", refusal->why ? refusal->why : why);
    sb_append(text, "  fix     %s", refusal->way_out ? refusal->way_out : way_out);
    if (!refusal->let_pass && !refusal->cannot_pass)
        sb_append(text,
                  "\n  or      let it pass: samebits run --warn-only, or samebits.enable(warn_only=True)");
}

bool sb_read_torch_alert(const char *message, sb_text *op) {
    const char *end = strstr(message, " does not have a deterministic implementation");
    if (!end)
        return false;
    /* TorchScript and loader workers put a traceback before the alert. */
    const char *start = end;
    while (start > message && start[-1] != '\n')
        start--;
    static const char type[] = "RuntimeError: ";
    if (strncmp(start, type, strlen(type)) == 0 && start + strlen(type) < end)
        start += strlen(type);
    sb_append(op, "%.*s", (int)(end - start), start);
    return true;
}
