/* Times `samebits diff` on made-up traces of growing length. Usage: bench_diff PATH-OF-SAMEBITS */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../tests/c/tracing.h"

enum { OPS_A_STEP = 1000 };

static void write_run(const char *name, uint32_t ops, uint32_t racy_op) {
    made_trace trace;
    made_tensor weights = {.bits = 1}, hidden = weights;
    begin_trace(&trace, ".", name);
    go_to(&trace, "/train.py", 1, "");
    for (uint32_t op = 1; op <= ops; op++) {
        hidden = add_op(&trace, "addmm", 0, hidden, weights, op == racy_op);
        if (op % OPS_A_STEP == 0) {
            for (sb_checkpoint_kind kind = SB_GRADIENTS; kind <= SB_WEIGHTS; kind++)
                add_checkpoint(&trace, kind, op / OPS_A_STEP, hidden);
            weights = hidden;
        }
    }
    end_trace(&trace, 0);
}

/* In a child, so that the memory it takes is not counted for the next child. */
static void write_apart(const char *name, uint32_t ops, uint32_t racy_op) {
    if (fork() == 0) {
        write_run(name, ops, racy_op);
        _exit(0);
    }
    wait(NULL);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void time_diff(const char *command, int expected_status) {
    double start = now();
    if (fork() == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execl(command, command, "diff", "a", "b", NULL);
        _exit(127);
    }
    int status;
    struct rusage usage;
    wait4(-1, &status, 0, &usage);
    must(WIFEXITED(status) && WEXITSTATUS(status) == expected_status ? SB_OK
                                                                     : sb_fail(SB_INVALID, "wrong verdict"));
    printf("  %6.2f s %5ld MB", now() - start, usage.ru_maxrss / 1024);
}

int main(int argc, char **argv) {
    char command[PATH_MAX], scratch[PATH_MAX];
    must(argc == 2 && realpath(argv[1], command) ? SB_OK
                                                 : sb_fail(SB_INVALID, "usage: bench_diff PATH-OF-SAMEBITS"));
    make_scratch_folder(scratch);
    must(chdir(scratch) == 0 ? SB_OK : sb_fail(SB_SYSTEM_ERROR, "cannot enter %s", scratch));
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("%10s%19s%19s%19s\n", "ops", "same", "parts at once", "parts at the end");
    for (uint32_t ops = 1250000; ops <= 10000000; ops *= 2) {
        const uint32_t racy_ops[] = {0, 5, ops - 5};
        printf("%10u", ops);
        write_apart("a", ops, 0);
        for (size_t i = 0; i < SB_COUNT_OF(racy_ops); i++) {
            write_apart("b", ops, racy_ops[i]);
            time_diff(command, racy_ops[i] != 0);
            remove_folder("b");
        }
        remove_folder("a");
        putchar('\n');
    }
    remove_folder(scratch);
    return 0;
}
