/* Files without a link, which the kernel names after their inodes. */
#include "test.h"

#include <linux/membarrier.h>

SCENARIO(series)
{
	for (int count = 1; count <= 12; count++) {
		int fd = OK(open(".", O_TMPFILE | O_RDWR, 0600));
		struct stat64 status;

		OK(fstat64(fd, &status));
		OK(pwrite(fd, "a dozen bytes", count, 0));
		expect("pwrite64 args.count=%d fds.%d.path=%s/#%llu", count, fd, cwd(), (unsigned long long)status.st_ino);
		/* A file system that reuses inode numbers would give the next file the same name. */
		char name[16];
		snprintf(name, sizeof(name), "filler-%d", count);
		OK(close(fd));
		OK(mknod(name, S_IFREG | 0600, 0));
		/* After a grace period, the next file can have the same dentry. A tickless kernel refuses this. */
		syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
	}
}
