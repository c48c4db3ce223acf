/* Starting, watching and stopping a command. */
#include "supervising.h"

static void test_status_and_output(void) {
    trial run = {0};
    run_trial(&run, "seq 40; printf '10%%\\r50%%\\r100%%\\r\\n' >&2; printf unfinished; exit 3");
    CHECK(run.status == SB_OK && run.progress.has_ended && run.progress.exit_status == 3);
    CHECK_THAT(strncmp(run.output, "28\n29\n", 6) == 0 && strstr(run.output, "\n40\n100%\nunfinished\n"),
               "%s", run.output);
    CHECK_SHELL("test $(wc -l < $RUN/log) = 41 && test $(stat -c %a $RUN/log) = 600");

    trial killed = {0};
    run_trial(&killed, "kill -USR1 $$");
    CHECK(killed.progress.has_ended && killed.progress.signal == SIGUSR1);
}

static void test_last_lines_survive_a_full_disk(void) {
    trial run = {0};
    make_run_folder(&run);
    REQUIRE(shell("ln -s /dev/full $RUN/log"));
    run_trial(&run, "seq 100000");
    CHECK_SUCCEEDED(&run);
    CHECK(strstr(run.output, "\n99999\n100000\n"));
}

static sb_status set_variable(void *value) {
    setenv("PREPARED", value, 1);
    return SB_OK;
}

static sb_status refuse(void *reason) {
    return sb_fail(SB_UNSUPPORTED, "%s", (char *)reason);
}

static void test_starting(void) {
    int inherited = fcntl(STDERR_FILENO, F_DUPFD, 137);
    trial prepared = {.request = {.prepare = set_variable, .context = "yes", .protects_files = true}};
    run_trial(&prepared, "test $PREPARED = yes && test -e /proc/$$/fd/137");
    CHECK_SUCCEEDED(&prepared);
    CHECK(!getenv("PREPARED"));
    close(inherited);

    for (int protects = 0; protects < 2; protects++) {
        trial refused = {.request = {.prepare = refuse, .context = "no hook", .protects_files = protects}};
        run_trial(&refused, "touch ran");
        CHECK(refused.status == SB_UNSUPPORTED && strcmp(refused.error, "no hook") == 0);
        CHECK_SHELL("test ! -e ran && test ! -e $RUN/undo");

        trial missing = {
            .request = {.command = (char *[]){"no-such-command", NULL}, .protects_files = protects}};
        run_trial(&missing, "");
        CHECK(missing.status == SB_INVALID && strstr(missing.error, "command not found: 'no-such-command'"));
    }
    REQUIRE(shell("echo '#!/no/such/python' > script && chmod +x script"));
    trial broken = {.request.command = (char *[]){"./script", NULL}};
    run_trial(&broken, "");
    CHECK(broken.status == SB_INVALID && strstr(broken.error, "its interpreter is missing"));
}

/* Each writes its pid, and would save if it were asked to stop or saw its parent go. */
static const char family[] = "export member='trap \"touch saved\" TERM HUP INT EXIT; echo $$ >> ../pids; "
                             "while :; do sleep 0.05; done'\n"
                             "sh -c \"$member\" & setsid sh -c \"$member\" & (setsid sh -c \"$member\" &)\n"
                             "sh -c \"$member\" | sh -c 'cat; touch saved'";
static const char family_is_up[] = "test \"$(cat ../pids 2>/dev/null | wc -l)\" = 4";
static const char family_is_gone[] = "for p in $(cat ../pids); do test ! -e /proc/$p || exit 1; done";

static void test_descendants_die_without_saving(void) {
    trial run = {0};
    start_trial(&run, family);
    REQUIRE(comes_true(family_is_up));
    CHECK(sb_wait_for_command(run.supervisor, 30, &run.progress) == SB_OK && !run.progress.has_ended);
    CHECK_SHELL("kill $(head -1 ../pids)");
    CHECK(comes_true("rm saved 2>/dev/null"));
    end_trial(&run);
    CHECK_SHELL(family_is_gone);
    CHECK_SHELL("test ! -e saved");
}

static void test_descendants_die_with_the_supervisor(void) {
    pid_t supervisor = fork();
    if (supervisor == 0) {
        run_trial(&(trial){0}, family);
        _exit(0);
    }
    CHECK(comes_true(family_is_up));
    kill(supervisor, SIGKILL);
    waitpid(supervisor, NULL, 0);
    CHECK(comes_true(family_is_gone));
    CHECK_SHELL("test ! -e saved");
}

static void expect_input(const char *script, const char *expected) {
    trial run = {0};
    run_trial(&run, script);
    CHECK_THAT(succeeded(&run) && strcmp(run.output, expected) == 0, "%s gave '%s'", script, run.output);
}

static void test_every_run_reads_the_same_input(void) {
    REQUIRE(shell("printf 'skipped\\none\\ntwo\\n' > input"));
    REQUIRE(dup2(open("input", O_RDONLY), STDIN_FILENO) == 0 && lseek(STDIN_FILENO, 8, SEEK_SET) == 8);
    expect_input("cat", "one\ntwo\n");
    expect_input("cat", "one\ntwo\n");

    int ends[2];
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0 && dup2(ends[0], STDIN_FILENO) == 0);
    expect_input("echo unread", "unread\n");
    REQUIRE(write(ends[1], "one\n", 4) == 4);
    expect_input("head -1", "one\n");
    expect_input("head -1", "one\n");
    close(ends[1]);
    expect_input("cat", "one\n");

    FILE *numbers = popen("seq 200000", "r");
    REQUIRE(numbers && dup2(fileno(numbers), STDIN_FILENO) == 0);
    expect_input("head -1", "1\n");
    expect_input("wc -l", "200000\n");
    expect_input("tail -1", "200000\n");
    pclose(numbers);

    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(unlockpt(terminal) == 0 && dup2(open(ptsname(terminal), O_RDWR | O_NOCTTY), STDIN_FILENO) == 0);
    expect_input("cat; echo end", "end\n");
    close(STDIN_FILENO);
    expect_input("cat; echo end", "end\n");
}

static const char counts_signals[] =
    "trap 'echo >> signals' TERM; touch ready; until test -e stop; do sleep 0.02 & wait; done";

static void test_interruption_reaches_only_us(void) {
    setpgid(0, 0);
    trial run = {0};
    start_trial(&run, counts_signals);
    REQUIRE(comes_true("test -e ready") && sb_interruption() == 0);
    kill(0, SIGTERM);
    wait_for_trial(&run);
    CHECK(!run.progress.has_ended && run.progress.interruption == SIGTERM && sb_interruption() == SIGTERM);
    REQUIRE(shell("sleep 0.2; touch stop"));
    wait_for_trial(&run);
    end_trial(&run);
    CHECK_SUCCEEDED(&run);
    CHECK_SHELL("test ! -e signals");
}

static void test_signals_are_passed_on_once(void) {
    setpgid(0, 0);
    REQUIRE(dup2(open("output", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO) == STDOUT_FILENO);
    trial run = {.request.passes_streams = true};
    start_trial(&run, counts_signals);
    REQUIRE(comes_true("test -e ready"));
    kill(getpid(), SIGTERM);
    wait_for_trial(&run);
    CHECK(run.progress.interruption == SIGTERM && comes_true("test -e signals"));
    kill(0, SIGTERM);
    CHECK(comes_true("test $(wc -l < signals) = 2"));
    wait_for_trial(&run);
    REQUIRE(shell("sleep 0.2; touch stop"));
    wait_for_trial(&run);
    end_trial(&run);
    CHECK_SUCCEEDED(&run);
    CHECK_SHELL("test $(wc -l < signals) = 2");

    trial printing = {.request.passes_streams = true};
    run_trial(&printing, "echo direct");
    CHECK_SHELL("grep -q direct output && test -z \"$(ls $RUN)\"");
}

static void test_check_folder(void) {
    char first[PATH_MAX], second[PATH_MAX], setting[PATH_MAX];
    const char *scene = getenv("SCENE");
    CHECK(sb_make_check_folder(first, sizeof first) == SB_OK);
    CHECK(sb_make_check_folder(second, sizeof second) == SB_OK && strcmp(first, second) != 0);
    CHECK_SHELL("test \"$(stat -c %a ../state/samebits ../state/samebits/* | xargs)\" = '700 700 700'");
    CHECK(sb_make_check_folder(first, 8) == SB_INVALID);

    snprintf(setting, sizeof setting, "%s/outside", scene);
    setenv("HOME", setting, 1);
    setenv("TMPDIR", setting, 1);
    unsetenv("XDG_STATE_HOME");
    CHECK(sb_make_check_folder(first, sizeof first) == SB_OK &&
          strstr(first, "/outside/.local/state/samebits/"));

    snprintf(setting, sizeof setting, "%s/work", scene);
    setenv("HOME", setting, 1);
    CHECK(sb_make_check_folder(first, sizeof first) == SB_OK && strstr(first, "/outside/samebits-"));
    CHECK_SHELL("test -z \"$(ls -A)\"");

    REQUIRE(shell("cd ../outside && mv samebits-$(id -u) planted && ln -s planted samebits-$(id -u)"));
    CHECK(sb_make_check_folder(first, sizeof first) == SB_OK && !strstr(first, "/outside/"));
    rmdir(first);
}

int main(void) {
    static void (*const tests[])(void) = {test_status_and_output,
                                          test_last_lines_survive_a_full_disk,
                                          test_starting,
                                          test_descendants_die_without_saving,
                                          test_descendants_die_with_the_supervisor,
                                          test_every_run_reads_the_same_input,
                                          test_interruption_reaches_only_us,
                                          test_signals_are_passed_on_once,
                                          test_check_folder};
    REQUIRE(freopen("/dev/null", "r", stdin));
    for (size_t i = 0; i < SB_COUNT_OF(tests); i++) {
        enter_scene();
        in_own_process(tests[i]);
        leave_scene();
    }
    return check_summary();
}
