#include "launch/supervisor.h"

/* No run writes a journal yet, so there is none to recover. */
sb_status sb_recover_killed_checks(sb_listener listener) {
    (void)listener;
    return SB_OK;
}
