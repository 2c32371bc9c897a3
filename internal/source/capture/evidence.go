package capture

import "golang.org/x/sys/unix"

// namesCapabilities reports whether the kernel has cap_capable, of Linux 6.14, in the
// form that on_capable reads.
func (k *Kernel) namesCapabilities() bool { return len(k.tracepointArgs("cap_capable")) == 5 }

// gathersEvidence reports whether a program only adds to the reasons for failures. If
// the kernel skips one of those, no event is missing.
func gathersEvidence(program string) bool {
	return program == bpfProgOnCapable || program == bpfProgOnExtack || program == bpfProgOnPrintk
}

// ownMountNamespace returns its inode if the programs need that, and else 0.
func (o *Options) ownMountNamespace() uint32 {
	var st unix.Stat_t
	if !o.Evidence || unix.Stat("/proc/self/ns/mnt", &st) != nil {
		return 0
	}
	return uint32(st.Ino)
}
