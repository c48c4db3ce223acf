#include "cli/commands.h"

const sb_command *const sb_commands[] = {&sb_check_command,      &sb_run_command,     &sb_record_command,
                                         &sb_diff_command,       &sb_explain_command, &sb_doctor_command,
                                         &sb_completion_command, &sb_manual_command,  NULL};

static const char *command_name(size_t index) {
    return sb_commands[index] ? sb_commands[index]->name : NULL;
}

const sb_command sb_program = {
    .summary = "make deep-learning training repeat bit for bit",
    .usage = "COMMAND [ARGUMENTS]",
    .description = "Makes a PyTorch, TensorFlow, JAX or Keras training repeat bit for bit, and names the "
                   "line and the cause when runs differ. Each command has a --help of its own.",
    .operands = {.choice = command_name},
    .flags = {{"--version", NULL, "show the version"}},
    .examples = {{"samebits check -- python train.py", "Find out whether a training repeats, and why not"},
                 {"samebits run -- python train.py", "Make it repeat"}}};

const sb_flag sb_help_flag = {.name = "--help", .help = "show this help"};

const sb_command *sb_find_command(const char *name) {
    const sb_command *const *command = sb_commands;
    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}

const sb_flag *sb_find_flag(const sb_command *command, const char *word) {
    for (const sb_flag *flag = command->flags; flag->name; flag++) {
        size_t length = flag->value ? strcspn(word, "=") : strlen(word);
        if (length == strlen(flag->name) && strncmp(word, flag->name, length) == 0)
            return flag;
    }
    return NULL;
}
