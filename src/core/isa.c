#include "core/isa.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "core/status.h"

static const char *const names[SB_ISA_COUNT] = {"auto", "reference", "portable", "avx2", "avx512", "neon"};

static pthread_once_t detection = PTHREAD_ONCE_INIT;
static bool available[SB_ISA_COUNT];
static sb_isa automatic; /* stays SB_ISA_AUTO if the variable names nothing that can run */
static char forced[32];

static void detect(void) {
    available[SB_ISA_REFERENCE] = available[SB_ISA_PORTABLE] = true;
#if defined(__x86_64__)
    unsigned eax, ebx, ecx, edx;
    bool has_f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    available[SB_ISA_AVX2] = has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    available[SB_ISA_AVX512] = available[SB_ISA_AVX2] && __builtin_cpu_supports("avx512f") &&
                               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                               __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
    available[SB_ISA_NEON] = true;
#endif
    const char *variable = getenv("SAMEBITS_ISA");
    snprintf(forced, sizeof forced, "%s", variable && *variable ? variable : names[SB_ISA_AUTO]);
    for (sb_isa isa = SB_ISA_REFERENCE; isa < SB_ISA_COUNT; isa++)
        if (available[isa] && (!strcmp(forced, names[SB_ISA_AUTO]) || !strcmp(forced, names[isa])))
            automatic = isa;
}

const char *sb_isa_name(sb_isa isa) {
    return (unsigned)isa < SB_ISA_COUNT ? names[isa] : "unknown";
}

bool sb_isa_available(sb_isa isa) {
    pthread_once(&detection, detect);
    return (unsigned)isa < SB_ISA_COUNT && available[isa];
}

sb_status sb_isa_resolve(sb_isa wanted, sb_isa *chosen) {
    pthread_once(&detection, detect);
    *chosen = wanted == SB_ISA_AUTO ? automatic : wanted;
    if (sb_isa_available(*chosen))
        return SB_OK;
    char choices[64] = "auto";
    for (sb_isa isa = SB_ISA_REFERENCE; isa < SB_ISA_COUNT; isa++)
        if (available[isa])
            snprintf(choices + strlen(choices), sizeof choices - strlen(choices), ", %s", names[isa]);
    if (wanted == SB_ISA_AUTO)
        return sb_fail(SB_SYSTEM_ERROR, "SAMEBITS_ISA is '%s', but this processor takes: %s", forced,
                       choices);
    return sb_fail(SB_SYSTEM_ERROR, "the context asks for ISA '%s', but this processor takes: %s",
                   sb_isa_name(wanted), choices);
}
