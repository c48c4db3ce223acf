/* OpenMP, through the entry point that libgomp, LLVM's libomp and Intel's libiomp5 share. It is looked up at
 * first use and not linked: then the pool is the framework's own, and loading samebits neither reads
 * OMP_NUM_THREADS before a script has set it nor binds the launcher to one core under OMP_PROC_BIND. */
#include "core/parallel.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "core/float_mode.h"
#include "core/team.h"

enum { MIN_PIECE_COST = 16384, PIECES_PER_THREAD = 8, MOST_SHARES = 64 };

static sb_team *start_team;
static int (*number_in_team)(void);
static _Thread_local sb_team *own_team;
static pthread_once_t lookup = PTHREAD_ONCE_INIT;
static bool forked;

static void note_fork(void) {
    forked = true;
}

/* libgomp hangs in the child of a process that has used it, whoever the user was. */
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static void find_openmp(void) {
    static const char *const runtimes[] = {"libgomp.so.1", "libomp.so", "libomp.so.5", "libiomp5.so"};
    static const int loaded_first[] = {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW};
    void *runtime = RTLD_DEFAULT, *entry = dlsym(runtime, "GOMP_parallel");
    for (size_t pass = 0; pass < SB_COUNT_OF(loaded_first); pass++)
        for (size_t i = 0; !entry && i < SB_COUNT_OF(runtimes); i++) {
            runtime = dlopen(runtimes[i], loaded_first[pass]);
            entry = runtime ? dlsym(runtime, "GOMP_parallel") : NULL;
        }
    void *number = entry ? dlsym(runtime, "omp_get_thread_num") : NULL;
    memcpy(&start_team, &entry, sizeof entry);
    memcpy(&number_in_team, &number, sizeof number);
}

/* Each thread starts on the share that a static OpenMP loop would give it, which its cache may still hold
 * from the op before. Then it helps with the others. */
typedef struct {
    sb_range_task *task;
    const void *work;
    int64_t piece;
    int threads, share_count;
    int (*own_number)(void); /* NULL if threads are numbered as they arrive */
    atomic_int arrived;
    struct {
        _Alignas(SB_CACHE_LINE) _Atomic int64_t next;
        int64_t end;
    } shares[MOST_SHARES];
} job;

static void take_pieces(void *argument) {
    job *shared = argument;
    int number = shared->own_number ? shared->own_number() : atomic_fetch_add(&shared->arrived, 1);
    int64_t home = (int64_t)number * shared->share_count / shared->threads;
    sb_float_mode saved = sb_float_mode_enter();
    for (int visited = 0; visited < shared->share_count; visited++) {
        int64_t share = (home + visited) % shared->share_count, end = shared->shares[share].end, begin;
        _Atomic int64_t *next = &shared->shares[share].next;
        while (atomic_load(next) < end && (begin = atomic_fetch_add(next, shared->piece)) < end)
            shared->task(shared->work, begin, sb_min(begin + shared->piece, end));
    }
    sb_float_mode_set(saved);
}

void sb_parallel_use(sb_team *team) {
    own_team = team;
}

static bool can_start_team(void) {
    return own_team || (!forked && pthread_once(&lookup, find_openmp) == 0 && start_team);
}

static void share_out(int threads, int64_t count, int64_t smallest, sb_range_task *task, const void *work) {
    job shared = {task, work, .threads = threads, .own_number = own_team ? NULL : number_in_team};
    shared.piece = sb_max(smallest, sb_ceil_div(count, (int64_t)threads * PIECES_PER_THREAD));
    int64_t pieces = sb_ceil_div(count, shared.piece);
    shared.share_count = (int)sb_min(sb_min(threads, MOST_SHARES), pieces);
    for (int share = 0; share < shared.share_count; share++) {
        atomic_init(&shared.shares[share].next, share * pieces / shared.share_count * shared.piece);
        shared.shares[share].end = sb_min((share + 1) * pieces / shared.share_count * shared.piece, count);
    }
    /* Always the whole team: libgomp ends the threads that a smaller one leaves out. */
    (own_team ? own_team : start_team)(take_pieces, &shared, (unsigned)threads, 0);
}

void sb_parallel_for(int threads, int64_t count, int64_t cost, sb_range_task *task, const void *work) {
    int64_t smallest = sb_ceil_div(MIN_PIECE_COST, sb_clamp(cost, 1, MIN_PIECE_COST));
    if (threads > 1 && count >= 2 * smallest && can_start_team()) {
        share_out(threads, count, smallest, task, work);
    } else if (count > 0) {
        sb_float_mode saved = sb_float_mode_enter();
        task(work, 0, count);
        sb_float_mode_set(saved);
    }
}
