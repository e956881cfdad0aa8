/* The memory that a container, a systemd unit or a batch scheduler allows this process. */
#ifndef TOPO_CORE_CGROUP_H
#define TOPO_CORE_CGROUP_H

#include <stddef.h>

/* The least limit on the groups that the file `membership` lists or on their ancestors, in either version of cgroups;
 * SIZE_MAX if there is none. */
size_t topo_cgroup_memory_limit(const char *membership, const char *mount);

/* The machine's RAM, or less under this process's limit. libuv's answer would miss the limits of enclosing groups, and
 * before 1.45 all of cgroup v2. */
size_t topo_usable_ram(void);

#endif
