#include "core/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t lowered_by_file(size_t limit, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return limit;
    char line[32];
    const size_t found = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0; /* 0 for "max" */
    fclose(file);
    return found && found < limit ? found : limit;
}

/* Takes `group` apart. In a container its folder may be missing, with the limit at the top. */
static size_t lowered_by_lineage(size_t limit, const char *mount, bool is_unified, char *group) {
    for (char *cut = group + strcspn(group, "\n"); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, is_unified ? "%s%s/memory.max" : "%s/memory%s/memory.limit_in_bytes", mount, group);
        limit = lowered_by_file(limit, path);
    }
    return limit;
}

size_t topo_cgroup_memory_limit(const char *membership, const char *mount) {
    size_t limit = SIZE_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return limit;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *controller = strstr(line, ":memory:");
        if (strncmp(line, "0::", 3) == 0)
            limit = lowered_by_lineage(limit, mount, true, line + 3);
        else if (controller)
            limit = lowered_by_lineage(limit, mount, false, controller + strlen(":memory:"));
    }
    fclose(file);
    return limit;
}

size_t topo_usable_ram(void) {
    const size_t ram = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    const size_t limit = topo_cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return limit < ram ? limit : ram;
}
