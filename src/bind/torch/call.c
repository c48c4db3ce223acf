#include "bind/torch/call.h"

#include <stdio.h>
#include <string.h>

#include "core/status.h"

enum { MAX_MESSAGE = 4096 };

/* Only the lowest byte is defined. */
static bool boolean_in(uint64_t bits) {
    return bits & 0xff;
}

static void read_list(void *handle, bool has_booleans, sb_torch_list *list) {
    sb_torch.list_size(handle, &list->length);
    for (size_t i = 0; i < list->length && i < SB_TORCH_MAX_LIST; i++) {
        uint64_t bits = 0;
        sb_torch.list_item(handle, i, &bits);
        list->items[i] = has_booleans ? boolean_in(bits) : (int64_t)bits;
    }
}

/* Leaves the stack whole, as the fallback may need it. */
static sb_status read_arguments(const char *signature, const sb_torch_value *stack, sb_torch_call *call) {
    for (int i = 0; signature[i]; i++) {
        sb_torch_argument *argument = &call->arguments[i];
        char kind = signature[i];
        argument->is_none = kind == '?' && !stack[i].handle;
        if (kind == 'T')
            SB_TRY(sb_torch_borrow(stack[i].handle, &argument->tensor));
        else if (kind == 'L' || kind == 'M')
            read_list(stack[i].handle, kind == 'M', &argument->list);
        else if (kind == 'b')
            argument->number.integer = boolean_in(stack[i].bits);
        else if (kind == 'i')
            argument->number = stack[i];
        else if (stack[i].handle)
            argument->number = *(const sb_torch_value *)stack[i].handle;
    }
    return SB_OK;
}

static void free_arguments(const char *signature, const sb_torch_value *stack) {
    for (int i = 0; signature[i]; i++) {
        char kind = signature[i];
        bool is_box = kind == '?' && stack[i].handle;
        if (kind == 'T')
            sb_torch.delete_tensor(stack[i].handle);
        else if (kind == 'L' || kind == 'M')
            sb_torch.delete_list(stack[i].handle);
        else if (is_box && sb_torch.delete_value)
            sb_torch.delete_value(stack[i].handle);
        else if (is_box)
            sb_torch.operator_delete(stack[i].handle);
    }
}

static void raise_error(const char *prefix, const char *text) {
    char message[MAX_MESSAGE];
    snprintf(message, sizeof message, "%s%s", prefix, text);
    sb_torch.check(false, "samebits", "samebits", 0, message);
}

/* Takes over a tensor of bytes that end in 0. False if it is undefined. */
static bool take_text(void *tensor, char text[MAX_MESSAGE]) {
    bool is_defined = false;
    void *bytes;
    sb_torch.is_defined(tensor, &is_defined);
    if (is_defined)
        snprintf(text, MAX_MESSAGE, "%s", sb_torch.data(tensor, &bytes) ? "" : (const char *)bytes);
    sb_torch.delete_tensor(tensor);
    return is_defined;
}

/* An exception of the fallback's would be lost on the way here, so it returns the text. That is a tensor, as
 * PyTorch 2.11 confuses results of different types. */
static void fall_back(const char *op, const char *complaint, sb_torch_value *stack, size_t argument_count,
                      size_t result_count) {
    sb_torch_value longer[1 + SB_TORCH_MAX_ARGUMENTS];
    memcpy(&longer[1], stack, argument_count * sizeof *stack);
    if (sb_torch.new_string(complaint, strlen(complaint), &longer[0].handle) ||
        sb_torch.call_op(op, "", longer, SB_TORCH_ABI_VERSION)) {
        raise_error("samebits: PyTorch could not call ", op);
        return;
    }
    memcpy(stack, longer, result_count * sizeof *stack);
    char error[MAX_MESSAGE];
    if (!take_text(longer[result_count].handle, error))
        return;
    for (size_t i = 0; i < result_count; i++)
        sb_torch.delete_tensor(stack[i].handle);
    raise_error("", error);
}

static bool is_refusal(sb_status status) {
    return status == SB_INVALID || status == SB_UNSUPPORTED || status == SB_BAD_INDEX;
}

void sb_torch_serve(const sb_torch_recipe *recipe, sb_torch_value *stack, uint64_t argument_count,
                    uint64_t result_count) {
    if (argument_count != strlen(recipe->signature) || result_count > SB_TORCH_MAX_RESULTS) {
        raise_error("samebits: ", "this version of PyTorch has changed the op's arguments");
        return;
    }
    sb_torch_call call = {0};
    sb_status status = read_arguments(recipe->signature, stack, &call);
    if (status == SB_OK)
        status = recipe->compute(&call);
    for (size_t i = 0; i < argument_count; i++)
        sb_torch_release(&call.arguments[i].tensor);
    for (size_t i = 0; i < result_count && status != SB_OK; i++)
        sb_torch_release(&call.results[i]);
    if (recipe->fallback && is_refusal(status)) {
        fall_back(recipe->fallback, status == SB_INVALID ? sb_last_error() : "", stack, argument_count,
                  result_count);
        return;
    }
    free_arguments(recipe->signature, stack);
    if (status != SB_OK)
        raise_error("samebits: ", sb_last_error());
    for (size_t i = 0; i < result_count; i++) {
        stack[i].handle = call.results[i].handle;
        if (!stack[i].handle)
            sb_torch.undefined_tensor(&stack[i].handle);
    }
}
