/* The table of commands and flags. Parsing, help, the manual and completion all read it. */
#ifndef SB_CLI_COMMANDS_H
#define SB_CLI_COMMANDS_H

#include "core/table.h"

enum { SB_MOST_FLAGS = 16, SB_MOST_EXAMPLES = 4, SB_EXIT_USAGE = 2 };

typedef enum { SB_ANY_WORD, SB_FILE_NAME, SB_FOLDER_NAME, SB_COMMAND_LINE } sb_word_kind;

/* What a flag's value or a command's operand can be. */
typedef struct {
    sb_word_kind kind;
    const char *(*choice)(size_t index); /* NULL after the last; may itself be NULL */
} sb_expected;

typedef struct {
    const char *name;
    const char *value; /* its name in the help, or NULL if the flag takes none */
    const char *help;
    sb_expected expects;
    bool repeats; /* true of at most one flag of a command */
} sb_flag;

typedef struct {
    const char *line, *purpose;
} sb_example;

typedef SB_ARRAY(const char *) sb_words;

typedef struct {
    /* By the flag's place in the table: NULL if it was not given, and its name if it takes no value. */
    const char *flags[SB_MOST_FLAGS];
    sb_words repeated; /* every value of the flag that repeats */
    char **operands;   /* ends in NULL */
    int operand_count;
    bool wants_help;
} sb_given;

/* The flags and the examples end at the first empty entry. */
typedef struct {
    const char *name, *summary, *usage, *description, *exit_status;
    sb_expected operands;
    sb_flag flags[SB_MOST_FLAGS + 1];
    sb_example examples[SB_MOST_EXAMPLES + 1];
    int (*run)(sb_given *given); /* returns the exit status */
} sb_command;

extern const sb_command sb_check_command, sb_run_command, sb_record_command, sb_diff_command,
    sb_explain_command, sb_doctor_command, sb_completion_command, sb_manual_command;

/* Ends in NULL. */
extern const sb_command *const sb_commands[];

/* samebits itself: its name is NULL, and its operand is one of sb_commands. */
extern const sb_command sb_program;

/* Every command takes it, also as -h. */
extern const sb_flag sb_help_flag;

const sb_command *sb_find_command(const char *name);

/* `word` may be "--name=value". */
const sb_flag *sb_find_flag(const sb_command *command, const char *word);

#endif
