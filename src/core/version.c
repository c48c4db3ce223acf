#include <samebits/version.h>

const char *sb_version(void) {
    return SB_VERSION;
}

int sb_numerics_version(void) {
    return SB_NUMERICS_VERSION;
}
