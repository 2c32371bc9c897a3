package decode

// The structs of time. On i386, timespec is the old one of 32 bits, and
// timespec64 that of the calls whose names end in time64.
var (
	timespec   = structure(fields{{"tv_sec", long}, {"tv_nsec", long}})
	timespec64 = structure(fields{{"tv_sec", i64}, {"tv_nsec", i64}})
	timeval    = structure(fields{{"tv_sec", long}, {"tv_usec", long}})
)
