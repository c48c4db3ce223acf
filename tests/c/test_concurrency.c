/* Every op gives its usual bits in several threads at once, and in a child that is forked after that. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "core/parallel.h"
#include "core/status.h"
#include "core/team.h"
#include "numerics/digest.h"
#include "ops/registry.h"
#include "ops/selftest/trial.h"

enum { CALLERS = 4, SAMPLES = 3, MOST_ITEMS = 1031 };

typedef struct {
    pthread_t thread;
    sb_team *team;
    int threads;
    sb_bits128 digest;
    bool has_failed, has_own_message;
} caller;

static pthread_barrier_t all_there;

static void run_every_op(caller *self) {
    sb_trial trial = {.device = {SB_DEVICE_CPU, 0}, .threads = self->threads};
    sb_parallel_use(self->team);
    for (sb_op *const *op = sb_ops; *op; op++)
        for (uint64_t number = 0; number < SAMPLES; number++) {
            sb_bits128 part = {{0}};
            self->has_failed |= sb_run_trial(*op, number, &trial, &part) != SB_OK;
            self->digest = sb_digest_chain(self->digest, part);
        }
}

static void *call(void *argument) {
    caller *self = argument;
    char own[32];
    snprintf(own, sizeof own, "%p", argument);
    sb_set_error("%s", own);
    pthread_barrier_wait(&all_there);
    self->has_own_message = strcmp(sb_last_error(), own) == 0;
    run_every_op(self);
    return NULL;
}

static bool agrees(const caller *own, const caller *alone) {
    return !own->has_failed && memcmp(&own->digest, &alone->digest, sizeof own->digest) == 0;
}

/* The alarm turns a hang, as in a lock or a team that the fork has left behind, into a failure. */
static void test_fork(sb_team *team, const caller *alone) {
    pid_t child = fork();
    if (child == 0) {
        caller own = {.team = team, .threads = 3};
        alarm(120);
        run_every_op(&own);
        _exit(!agrees(&own, alone));
    }
    int status = -1;
    CHECK_THAT(waitpid(child, &status, 0) == child && status == 0, "the child's status is %x", status);
}

static atomic_int visits[MOST_ITEMS + 1];

static void visit(const void *unused, int64_t begin, int64_t end) {
    (void)unused;
    for (int64_t item = begin; item < end; item++)
        visits[sb_min(item, MOST_ITEMS)]++;
}

/* Also with fewer pieces than threads, and with more threads than the loop has shares. */
static void test_each_item_is_visited_once(sb_team *team) {
    static const int threads[] = {1, 2, 7, 70}, counts[] = {0, 1, 2, 3, 57, 560, MOST_ITEMS};
    sb_parallel_use(team);
    for (size_t i = 0; i < SB_COUNT_OF(threads) * SB_COUNT_OF(counts); i++) {
        int count = counts[i % SB_COUNT_OF(counts)], wrong = 0;
        sb_parallel_for(threads[i / SB_COUNT_OF(counts)], count, INT32_MAX, visit, NULL);
        for (int item = 0; item <= MOST_ITEMS; item++)
            wrong += atomic_exchange(&visits[item], 0) != (item < count);
        CHECK_THAT(wrong == 0, "%d of %d items were not visited once", wrong, count);
    }
}

int main(void) {
    caller alone = {.threads = 1}, callers[CALLERS];
    pthread_barrier_init(&all_there, NULL, CALLERS + 1);
    /* They start first, so that they race for whatever is set up at first use. */
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.team = i % 2 ? sb_shared_team : NULL, .threads = 2 + i / 2};
        if (pthread_create(&callers[i].thread, NULL, call, &callers[i]) != 0)
            return 1;
    }
    pthread_barrier_wait(&all_there);
    run_every_op(&alone);
    for (int i = 0; i < CALLERS; i++)
        CHECK(pthread_join(callers[i].thread, NULL) == 0 && agrees(&callers[i], &alone) &&
              callers[i].has_own_message);
    test_fork(NULL, &alone);
    test_fork(sb_shared_team, &alone);
    test_each_item_is_visited_once(NULL);
    test_each_item_is_visited_once(sb_shared_team);
    return check_summary();
}
