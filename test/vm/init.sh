#!/bin/busybox sh
# The guest's first process: sets the machine up, runs /job and reports its exit
# status. tracefs stays unmounted, as sysreel must work without it.
set -ea
. /etc/environment
set +a

/bin/busybox --install -s /bin
# pivot_root refuses the initramfs itself, and takes a mount of it.
if [ -n "$SYSREEL_TEST_PIVOT" ] && [ ! -d /pivot ]; then
	mkdir /pivot
	mount --bind / /pivot
	cd /pivot
	mount --move . /
	exec chroot . /init
fi
mkdir -p /proc /sys /dev /tmp /root
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts
mount -t devpts -o ptmxmode=666 devpts /dev/pts
mount -t tmpfs tmpfs /tmp
ln -s /proc/self/fd /dev/fd
ip link set lo up
dmesg -n 5 # warnings and stacks, now that the boot is over
cd /root
set +e

# Through a pipe, so that the job does not take the console for a user's terminal.
{
	sh /job </dev/null
	status=$?
	# Bit 9 is set by a WARN in the kernel.
	if [ $(($(cat /proc/sys/kernel/tainted) & 512)) -ne 0 ]; then
		dmesg | sed -n '/cut here/,/end trace/p'
		echo "the kernel warned"
		status=1
	fi
	echo "sysreel-guest-exit-status=$status"
} 2>&1 | cat

# The runner ends the guest once the console has drained.
exec sleep 1d
