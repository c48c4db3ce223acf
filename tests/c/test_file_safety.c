/* A supervised run leaves the user's files as they were, however it ends. */
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "launch/files/intercept.h"
#include "launch/files/journal.h"
#include "supervising.h"

#define PROTECTED \
    { .request.protects_files = true }

/* Names, types, modes, times, targets and content. */
#define SNAPSHOT                                                                                          \
    "(cd $SCENE; find work outside/old -printf '%p %y %m %T@ %l\\n' | sort; find work outside/old -type " \
    "f -exec cksum {} + | sort)"

static void furnish(void) {
    REQUIRE(shell("echo best > best.pt; echo last > last.pt; echo tool > tool; chmod 750 tool\n"
                  "echo odd > 'é a\nb'; ln -s last.pt latest; ln -s nowhere dangling\n"
                  "echo twin > twin1; ln twin1 twin2; mkdir -p runs/old/empty ../outside/old\n"
                  "seq 50000 > runs/old/log; chmod 710 runs/old; echo far > ../outside/old/far\n"
                  "ln -s ../outside/old away\n"
                  "find . ../outside -exec touch -h -d '2020-01-02 03:04:05.678' {} +\n" SNAPSHOT
                  " > ../before"));
}

static bool is_as_before(void) {
    return shell(SNAPSHOT " | diff ../before - >&2");
}

static bool has_changed(void) {
    return !shell(SNAPSHOT " 2>&1 | cmp -s ../before -");
}

/* What this program does as $SELF, with no help from the C library's wrappers. */
static int act(const char *action) {
    if (strcmp(action, "map") == 0) {
        int file = (int)syscall(SYS_openat, AT_FDCWD, "best.pt", O_RDWR);
        char *bytes = mmap(NULL, 4, PROT_WRITE, MAP_SHARED, file, 0);
        return bytes == MAP_FAILED || !memset(bytes, 'x', 4);
    }
    if (strcmp(action, "exchange") == 0)
        return syscall(SYS_renameat2, AT_FDCWD, "runs", AT_FDCWD, "away", RENAME_EXCHANGE) != 0;
    if (strcmp(action, "openat2") == 0) {
        uint64_t how[3] = {O_WRONLY | O_TRUNC};
        return syscall(437, open("runs", O_RDONLY), "old/log", how, sizeof how) < 0;
    }
    return truncate("latest", 1) != 0;
}

static const struct {
    const char *script, *afterwards;
} harms[] = {
    {"echo new > best.pt; echo more >> last.pt", "grep -q new $RUN/files/best.pt"},
    {"echo new > 'é a\nb'", "grep -q new $RUN/files/é*"},
    {"echo new > draft; mv draft best.pt", "grep -q new $RUN/files/best.pt"},
    {"mv last.pt previous.pt; echo more >> previous.pt; echo new > last.pt",
     "grep -q more $RUN/files/previous.pt"},
    {"mv best.pt swap; mv last.pt best.pt; mv swap last.pt", "grep -q last $RUN/files/best.pt"},
    {"rm -r ./* ../outside/old", "true"},
    {"mv runs moved; echo new > moved/old/log; mkdir runs", "grep -q new $RUN/files/moved/old/log"},
    {"rm -r runs; ln -s ../outside/old runs; echo new > runs/far", "test -L $RUN/files/runs"},
    {"rm best.pt; mkdir best.pt; echo new > best.pt/shard", "grep -q new $RUN/files/best.pt/shard"},
    {"echo new > latest; ln -sf best.pt latest; echo new > dangling", "test -f $RUN/files/nowhere"},
    {"echo new > away/far", "grep -q new $RUN/files/_outside$SCENE/outside/old/far"},
    {"echo new > twin1; echo newer > twin2", "test twin1 -ef twin2"},
    {"echo new > twin1; test -n \"$APART\" || rm twin1", "test twin1 -ef twin2"},
    {"ln best.pt ../outside/alias; echo new > ../outside/alias", "true"},
    {"mv best.pt ../outside/taken", "grep -q best ../outside/taken && ! test best.pt -ef ../outside/taken"},
    {"chmod 400 tool; touch best.pt; chmod 500 runs/old", "true"},
    {"echo new > best.pt; chmod 400 best.pt", "true"},
    {"mkdir -p out/a/__pycache__; touch out/a/__pycache__/x; mkfifo out/pipe; chmod 500 out/a",
     "test -d $RUN/files/out/a"},
    {"exec 5< best.pt; echo new > /dev/fd/5", "true"},
    {"cd runs/old; env -i /bin/sh -c 'echo new > ../../best.pt'", "true"},
    {"(setsid sh -c 'echo new > best.pt' &); until grep -q new best.pt; do sleep 0.01; done", "true"},
    {"$SELF map", "grep -q xxxx $RUN/files/best.pt"},
    {"$SELF exchange", "true"},
    {"$SELF openat2", "true"},
    {"$SELF truncate", "true"},
};

static void test_every_harm_is_undone(void) {
    for (size_t i = 0; i < SB_COUNT_OF(harms); i++) {
        REQUIRE(shell("rm -rf ./* ../outside/*"));
        furnish();
        trial run = PROTECTED;
        start_trial(&run, harms[i].script);
        wait_for_trial(&run);
        bool was_harmed = has_changed();
        end_trial(&run);
        if (!was_harmed && strstr(harms[i].script, "$SELF") && run.progress.exit_status == 1) {
            printf("this system lacks %s\n", harms[i].script);
            continue;
        }
        CHECK_THAT(succeeded(&run) && was_harmed && is_as_before() && shell(harms[i].afterwards), "%s: %s%s",
                   harms[i].script, run.output, run.error);
        CHECK_THAT(shell("test ! -e $RUN/undo && test -z \"$(find $RUN ! -type l -perm /077)\""), "%s",
                   harms[i].script);
    }
}

/* Saving by hard link and moving by rename do not reach another file system. */
static void test_state_on_another_file_system(void) {
    char state[] = "/dev/shm/samebits-test-XXXXXX";
    if (!mkdtemp(state)) {
        printf("skipped: cannot write to /dev/shm\n");
        return;
    }
    setenv("XDG_STATE_HOME", state, 1);
    setenv("APART", state, 1);
    test_every_harm_is_undone();
    REQUIRE(shell("rm -r $APART"));
}

static void test_what_is_said_and_what_stays(void) {
    furnish();
    char cache[PATH_MAX], *working = getcwd(NULL, 0);
    snprintf(cache, sizeof cache, "%s/data/cache", working);
    free(working);
    trial run = {.request = {.protects_files = true, .kept = (const char *[]){cache, NULL}}};
    run_trial(&run,
              "set -e; echo new > best.pt; : >> last.pt; mkdir -p out/deep data/cache __pycache__\n"
              "touch out/deep/a out/b log.txt gone data/cache/x __pycache__/m.pyc ../outside/new $RUN/trace\n"
              "rm gone; echo > /dev/null; echo > /dev/stdout");
    CHECK_SUCCEEDED(&run);
    CHECK_THAT(strcmp(run.changes.names, "put back best.pt; moved log.txt, out/") == 0, "%s",
               run.changes.names);
    CHECK(run.changes.restored == 1 && run.changes.moved == 2 && run.changes.left == 0);
    CHECK_SHELL("cat data/cache/x __pycache__/m.pyc ../outside/new $RUN/trace $RUN/files/out/deep/a");

    trial many = PROTECTED;
    run_trial(&many, "touch $(seq 100 399)");
    CHECK_THAT(strcmp(many.changes.names, "moved 100, 101, 102, 103 and 296 more") == 0, "%s",
               many.changes.names);
}

static void test_compile_caches_stay(void) {
    REQUIRE(
        shell("mkdir triton-cache tmp ../outside/torchinductor_notes\n"
              "echo old | tee triton-cache/index ../outside/best.pt > ../outside/torchinductor_notes/mine"));
    setenv("TRITON_CACHE_DIR", "triton-cache", 1);
    setenv("TORCH_EXTENSIONS_DIR", "../outside", 1);
    setenv("TMP", "tmp", 1);
    setenv("LOGNAME", "ada", 1);
    trial run = PROTECTED;
    run_trial(&run, "set -e; mkdir tmp/torchinductor_ada\n"
                    "echo new | tee triton-cache/index triton-cache/kernel tmp/torchinductor_ada/graph\n"
                    "echo new | tee ../outside/best.pt ../outside/torchinductor_notes/mine");
    CHECK_SUCCEEDED(&run);
    CHECK_SHELL("test $(cat triton-cache/* tmp/torchinductor_ada/graph | grep -c new) = 3");
    CHECK_SHELL("grep -q old ../outside/best.pt && grep -q old ../outside/torchinductor_notes/mine");
}

static void test_holes_stay_holes(void) {
    struct stat before, after;
    REQUIRE(shell("echo head > data; truncate -s 20M data; seq 30000 >> data; truncate -s 40M data\n"
                  "cp data ../expected") &&
            stat("data", &before) == 0);
    trial run = PROTECTED, idle = PROTECTED;
    run_trial(&run, "echo new | dd of=data bs=1M seek=30 conv=notrunc");
    CHECK(succeeded(&run) && run.changes.restored == 1);
    CHECK_SHELL("cmp data ../expected && grep -q new $RUN/files/data");
    CHECK(stat("data", &after) == 0 && after.st_blocks < before.st_blocks + 2048);
    run_trial(&idle, ": >> data");
    CHECK(succeeded(&idle) && idle.changes.restored == 0);
}

static void test_other_programs_files_are_left_alone(void) {
    furnish();
    trial run = PROTECTED;
    start_trial(&run, "mkdir out; echo new > best.pt; echo new > last.pt; touch out/ours");
    wait_for_trial(&run);
    REQUIRE(shell("echo edit > tool; echo note > note; echo note > out/theirs; rm last.pt"));
    end_trial(&run);
    CHECK_SUCCEEDED(&run);
    CHECK_SHELL(
        "grep -q edit tool && test -e note && test $(echo out/*) = out/theirs && grep -q best best.pt");
    CHECK_SHELL("test ! -e last.pt && grep -q last $RUN/originals/last.pt");
    CHECK(run.changes.left == 1 && strstr(run.changes.names, "did not put back last.pt"));
}

static void test_shared_files(void) {
    const char *script = "cd ../outside; echo new >> db; echo new >> db-wal; rm -f job.lock";
    REQUIRE(shell("cd ../outside; echo old > db; touch job.lock"));
    trial alone = PROTECTED;
    run_trial(&alone, script);
    CHECK_SHELL("cd ../outside; test $(ls) = db && test $(cat db) = old");

    int database = open("../outside/db", O_RDWR | O_CLOEXEC);
    REQUIRE(fcntl(database, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0);
    trial shared = PROTECTED;
    run_trial(&shared, script);
    CHECK_SHELL("cd ../outside; grep -q new db && grep -q new db-wal");
    CHECK(shared.changes.left == 1);
}

static void test_unsaved_file_is_not_changed(void) {
    furnish();
    struct rlimit limit, small;
    getrlimit(RLIMIT_FSIZE, &limit);
    small = (struct rlimit){100000, limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    trial run = PROTECTED;
    run_trial(&run, "echo new > best.pt; echo new > runs/old/log; echo went on");
    setrlimit(RLIMIT_FSIZE, &limit);
    CHECK_THAT(run.status == SB_SYSTEM_ERROR && strstr(run.error, "cannot save") &&
                   strstr(run.error, "runs/old/log") && !run.output[0],
               "%s", run.error);
    CHECK(is_as_before());
}

static void test_read_only_working_folder(void) {
    furnish();
    REQUIRE(shell("chmod 555 . && " SNAPSHOT " > ../before"));
    trial run = PROTECTED;
    run_trial(&run, "echo new > best.pt; ! touch new && ! rm -f last.pt");
    CHECK_SUCCEEDED(&run);
    CHECK(run.changes.restored == 1 && is_as_before());
}

static char heard[16384];

static void hear(void *text, const char *line) {
    sb_append(text, "%s\n", line);
}

static void recover(void) {
    sb_text text = sb_text_in(heard, sizeof heard);
    CHECK(sb_recover_killed_checks((sb_listener){hear, &text}) == SB_OK);
}

static pid_t keeper_of(const trial *run) {
    char path[sizeof run->folder + 16], number[16] = "";
    snprintf(path, sizeof path, "%s/keeper", run->folder);
    FILE *file = fopen(path, "r");
    REQUIRE(file && fgets(number, sizeof number, file));
    fclose(file);
    return (pid_t)strtol(number, NULL, 10);
}

#define TRAINING \
    "echo new > best.pt; echo new > tool; rm -r runs; mv last.pt renamed; mkdir out; echo new > out/log\n"
#define THEN_WAITS "echo $PPID > $RUN/keeper; exec sleep 60"

static pid_t start_check(trial *run, const char *script) {
    make_run_folder(run);
    pid_t check = fork();
    if (check == 0) {
        run_trial(run, script);
        _exit(0);
    }
    REQUIRE(comes_true("test -s $RUN/keeper"));
    return check;
}

/* As when a scheduler or the power ends everything at once. */
static void kill_check_and_keeper(const char *script) {
    trial run = PROTECTED;
    pid_t check = start_check(&run, script);
    kill(check, SIGSTOP);
    waitpid(check, NULL, WUNTRACED);
    pause_for(200);
    kill(keeper_of(&run), SIGKILL);
    kill(check, SIGKILL);
    waitpid(check, NULL, 0);
    pause_for(300);
}

static void test_keeper_restores_for_a_killed_check(void) {
    furnish();
    trial run = PROTECTED;
    pid_t check = start_check(&run, TRAINING THEN_WAITS);
    CHECK(has_changed());
    kill(check, SIGKILL);
    waitpid(check, NULL, 0);
    CHECK(comes_true(SNAPSHOT " 2>&1 | cmp -s ../before -"));
    recover();
    CHECK_THAT(strstr(heard, "put back best.pt, last.pt, runs/, tool; moved out/, renamed"), "%s", heard);
}

static void test_check_restores_for_a_killed_keeper(void) {
    furnish();
    trial run = PROTECTED;
    start_trial(&run, TRAINING "(sleep 0.5; echo late > twin1) & " THEN_WAITS);
    REQUIRE(comes_true("test -s $RUN/keeper"));
    kill(keeper_of(&run), SIGKILL);
    wait_for_trial(&run);
    CHECK(run.status == SB_SYSTEM_ERROR && strstr(run.error, "was killed") && has_changed());
    end_trial(&run);
    pause_for(800);
    CHECK(is_as_before());
}

static void test_next_start_recovers(void) {
    furnish();
    kill_check_and_keeper(TRAINING THEN_WAITS);
    REQUIRE(shell("printf 'torn record' >> $RUN/undo/journal"));
    CHECK(has_changed());
    recover();
    CHECK(is_as_before());
    CHECK_THAT(strstr(heard, "put back best.pt"), "%s", heard);
    CHECK_SHELL("grep -q new $RUN/files/best.pt && test ! -e $RUN/undo");
    recover();
    CHECK_THAT(!strstr(heard, "samebits-test-"), "%s", heard);
}

static void test_later_work_is_not_overwritten(void) {
    furnish();
    kill_check_and_keeper(TRAINING THEN_WAITS);
    REQUIRE(shell("echo later > best.pt; echo later > out/log; cp -p twin1 last.pt"));
    recover();
    CHECK_SHELL("grep -q later best.pt && grep -q later out/log && grep -q twin last.pt");
    CHECK_SHELL("grep -q tool tool && test -s runs/old/log && test ! -e renamed");
    CHECK_SHELL("grep -q best $RUN/originals/best.pt && grep -q last $RUN/originals/last.pt");
    CHECK_THAT(strstr(heard, "/run-1/originals/best.pt\n"), "%s", heard);
}

static void test_recovery_waits_for_a_missing_folder(void) {
    furnish();
    kill_check_and_keeper(TRAINING THEN_WAITS);
    REQUIRE(shell("mv $SCENE/work $SCENE/unmounted"));
    recover();
    CHECK_THAT(strstr(heard, "cannot put back"), "%s", heard);
    recover();
    CHECK_THAT(!strstr(heard, "samebits-test-"), "%s", heard);
    REQUIRE(shell("mv $SCENE/unmounted $SCENE/work"));
    recover();
    CHECK_SHELL("grep -q best best.pt && test ! -e out");
}

static void test_recovery_leaves_another_folder_alone(void) {
    furnish();
    kill_check_and_keeper(TRAINING THEN_WAITS);
    struct stat first, second;
    REQUIRE(stat(".", &first) == 0 && shell("mv $SCENE/work $SCENE/first; mkdir $SCENE/work") &&
            stat("../work", &second) == 0);
    sb_entry folder = {.path = "../work", .was = {.inode = first.st_ino, .mode = S_IFDIR}};
    if (!sb_is_another_file(&folder, &second)) {
        printf("skipped: this file system may renumber its inodes\n");
        return;
    }
    recover();
    CHECK_THAT(strstr(heard, "another folder has this name now"), "%s", heard);
    CHECK_SHELL("rmdir $SCENE/work && mv $SCENE/first $SCENE/work");
    recover();
    CHECK_SHELL("grep -q best best.pt && grep -q last last.pt");
}

static void test_recovery_survives_being_killed(void) {
    REQUIRE(shell("for n in $(seq 40); do seq $n 30000 > written$n; seq $n 30000 > removed$n; done"));
    furnish();
    kill_check_and_keeper(TRAINING "rm removed*; for f in written*; do echo new > $f; done\n" THEN_WAITS);
    int kills = 0;
    for (long nanoseconds = 100000; shell("test -e $RUN/undo/journal"); nanoseconds += nanoseconds / 8) {
        pid_t recovery = fork();
        if (recovery == 0)
            _exit(sb_recover_killed_checks((sb_listener){NULL, NULL}));
        nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
        int status;
        kill(recovery, SIGKILL);
        kills += waitpid(recovery, &status, 0) == recovery && WIFSIGNALED(status);
    }
    /* The working folder's own time may pass for later work. */
    REQUIRE(shell("touch -d '2020-01-02 03:04:05.678' ."));
    CHECK(kills > 1 && is_as_before());
    CHECK_SHELL("test $(cat $RUN/files/written* | grep -cx new) = 40");
}

static void test_two_checks_at_once(void) {
    furnish();
    trial first = PROTECTED, second = PROTECTED;
    start_trial(&first, "echo first > best.pt");
    wait_for_trial(&first);
    recover();
    CHECK_SHELL("grep -q first best.pt");
    run_trial(&second, "echo second > last.pt; echo second > best.pt");
    CHECK_THAT(strstr(second.error, "another samebits check is changing"), "%s", second.error);
    end_trial(&first);
    CHECK(is_as_before());
}

static void ignore(int number) {
    (void)number;
}

/* Python's handlers are like this one: they do not restart calls. */
static int change_files_under_fire(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    for (int i = 0; i < 3000; i++)
        if (mkdir("folder", 0700) != 0 || rmdir("folder") != 0)
            return 1;
    return 0;
}

/* The stopped shell has its own session, or gVisor would hang up its whole group. */
static void test_tracing_is_invisible_to_signals(void) {
    trial run = PROTECTED;
    run_trial(&run, "set -e; $SELF signals; setsid sh -c 'kill -STOP $$; touch woke' &\n"
                    "sleep 0.3; test ! -e woke; until test -e woke; do kill -CONT $! || :; sleep 0.02; done");
    CHECK_SUCCEEDED(&run);
}

static void forbid(long call) {
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){SB_COUNT_OF(code), code}) == 0);
}

static void test_falls_back_and_then_refuses(void) {
    furnish();
    setenv(SB_MECHANISM_VARIABLE, "magic", 1);
    trial misspelt = PROTECTED, fallback = PROTECTED, refused = PROTECTED;
    run_trial(&misspelt, TRAINING);
    CHECK(misspelt.status == SB_INVALID && strstr(misspelt.error, "not 'magic'"));
    unsetenv(SB_MECHANISM_VARIABLE);
    forbid(SYS_ptrace);
    run_trial(&fallback, TRAINING);
    CHECK(succeeded(&fallback) && fallback.changes.restored == 4);
    forbid(SYS_seccomp);
    run_trial(&refused, TRAINING);
    CHECK(refused.status == SB_UNSUPPORTED && strstr(refused.error, "--in-place") && is_as_before());
}

static void run_in_scene(void (*test)(void)) {
    enter_scene();
    in_own_process(test);
    leave_scene();
}

static void test_with(const char *name) {
    static void (*const tests[])(void) = {test_every_harm_is_undone,
                                          test_what_is_said_and_what_stays,
                                          test_other_programs_files_are_left_alone,
                                          test_shared_files,
                                          test_unsaved_file_is_not_changed,
                                          test_read_only_working_folder,
                                          test_keeper_restores_for_a_killed_check,
                                          test_check_restores_for_a_killed_keeper,
                                          test_next_start_recovers,
                                          test_two_checks_at_once};
    static void (*const tests_when_tracing[])(void) = {test_state_on_another_file_system,
                                                       test_later_work_is_not_overwritten,
                                                       test_recovery_waits_for_a_missing_folder,
                                                       test_recovery_survives_being_killed,
                                                       test_recovery_leaves_another_folder_alone,
                                                       test_compile_caches_stay,
                                                       test_holes_stay_holes,
                                                       test_tracing_is_invisible_to_signals};
    setenv(SB_MECHANISM_VARIABLE, name, 1);
    sb_mechanism mechanism;
    if (sb_choose_mechanism(&mechanism) != SB_OK) {
        printf("skipped: %s\n", sb_last_error());
        return;
    }
    for (size_t i = 0; i < SB_COUNT_OF(tests); i++)
        run_in_scene(tests[i]);
    for (size_t i = 0; mechanism == SB_BY_TRACING && i < SB_COUNT_OF(tests_when_tracing); i++)
        run_in_scene(tests_when_tracing[i]);
    if (mechanism == SB_BY_NOTIFICATION)
        run_in_scene(test_falls_back_and_then_refuses);
}

int main(int count, char **arguments) {
    /* _exit, as the leak checker does not work under a tracer. */
    if (count > 1)
        _exit(strcmp(arguments[1], "signals") == 0 ? change_files_under_fire() : act(arguments[1]));
    /* Root would pass every test of permissions. A descriptor reaches this program where nobody's path may
     * not. */
    enum { NOBODY = 65534 };
    REQUIRE(dup2(open("/proc/self/exe", O_RDONLY), 9) == 9 && freopen("/dev/null", "r", stdin));
    setenv("SELF", "/proc/self/fd/9", 1);
    if (geteuid() == 0)
        REQUIRE(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0 &&
                prctl(PR_SET_DUMPABLE, 1) == 0);
    test_with("ptrace");
    test_with("notify");
    return check_summary();
}
