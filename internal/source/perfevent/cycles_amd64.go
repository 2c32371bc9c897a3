package perfevent

func cpuid(leaf uint32) (eax, ebx uint32)

// crystalRatio returns the ratio of the time-stamp counter to the crystal clock,
// by which Intel PT's MTC packets count. It returns zeros if the CPU does not tell.
func crystalRatio() (numerator, denominator uint64) {
	const leaf = 0x15
	if last, _ := cpuid(0); last < leaf {
		return 0, 0
	}
	eax, ebx := cpuid(leaf)
	return uint64(ebx), uint64(eax)
}
