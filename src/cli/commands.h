/* Each command takes the arguments after its own name and returns the exit status. */
#ifndef SB_CLI_COMMANDS_H
#define SB_CLI_COMMANDS_H

int sb_run_command(int argc, char **argv);
int sb_check_command(int argc, char **argv);
int sb_record_command(int argc, char **argv);
int sb_diff_command(int argc, char **argv);
int sb_explain_command(int argc, char **argv);
int sb_doctor_command(int argc, char **argv);

#endif
