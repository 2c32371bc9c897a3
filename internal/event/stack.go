package event

// Stack is the call stack of a thread at an event. A source fills what was
// captured; a Resolver turns that into Frames.
type Stack struct {
	// Kernel and User hold addresses, innermost first. User comes from frame
	// pointers and starts with the program counter; it is empty if Memory is set.
	Kernel, User []uint64
	// Memory is the top of the user stack, from SP on, for unwinding.
	Memory []byte
	// On amd64 LR is rdi, where glibc's vfork keeps its return address. 0 is unknown.
	PC, SP, FP, LR uint64
	// Compat says that the thread runs 32-bit code.
	Compat bool
	// Time is when the stack was taken, or 0 if the thread is still there.
	Time uint64
	// MaxFrames bounds Frames.
	MaxFrames int
	// Runtime has the frames of a language runtime as they were copied at the event, or is
	// empty. Its first byte is their Language, and only that runtime knows the rest.
	Runtime []byte
	// View is set by the Resolver, for the runtimes.
	View FrameView

	Frames []Frame
	// Cut says that the stack goes on, or may, past Frames.
	Cut bool
}

// FrameView says what a stack shows of a program in another language.
type FrameView uint8

// The views.
const (
	LanguageFrames FrameView = iota // its frames, without the native ones that only run them
	AllFrames
	NativeFrames
)

// FrameKind says where the code of a frame comes from.
type FrameKind uint8

// The kinds. Reels store these numbers.
const (
	NativeFrame FrameKind = iota // user space, or an address in no mapping
	KernelFrame                  // the kernel or one of its modules
	JITFrame                     // code that the process generated and listed in a perf map file
)

// Language is that of a frame which a runtime has named, and is 0 for native code.
type Language uint8

// The languages. Reels store these numbers.
const (
	Python Language = iota + 1
	Java
	JavaScript
	Go
)

// String returns the name that all formats show, or "" for native code.
func (l Language) String() string {
	if names := [...]string{"", "python", "java", "javascript", "go"}; int(l) < len(names) {
		return names[l]
	}
	return "unknown"
}

// Frame is a place in code or data, in a trace or in a profile. What is not
// known is empty. A stack is a flat list of frames, so several may share an address.
type Frame struct {
	Addr uint64
	Kind FrameKind
	// A frame with a Language is shown by its Symbol, File and Line, without offsets.
	Language Language
	// Inlined says that the function's code is part of the next frame's, whose address it has. Its Offset is 0.
	Inlined bool
	// Bounded says that the function has no Symbol, but is known to start Offset bytes before Addr.
	Bounded bool
	// Symbol is demangled; Addr lies Offset bytes into it.
	Symbol string
	Offset uint64
	// Object is the mapped file as the target names it, or such as "[vdso]",
	// "[heap]" or "[kernel.kallsyms]"; Addr lies ObjectOffset bytes into it.
	Object       string
	ObjectOffset uint64
	// BuildID is the GNU build id of Object, in hexadecimal.
	BuildID string
	File    string
	Line    int
	// SP is the stack pointer in a native frame, or 0. It is set only for the runtime that
	// has frames in Stack.Runtime, which finds their places by it and then clears it.
	SP uint64
}

// InKernel reports whether the address is the kernel's.
func (f *Frame) InKernel() bool { return f.Kind == KernelFrame }

// MappingKind says how an address space changes.
type MappingKind uint8

// The kinds.
const (
	Mapped MappingKind = iota // over whatever was there
	Forked                    // PID starts with a copy of Parent's
	Execed                    // PID starts anew
	Ended                     // PID is gone
	// MappingsLost says that changes were dropped, so that no address space is
	// known. Those that follow are applied, but not trusted until MappingsRestored.
	MappingsLost
	MappingsRestored
)

// Mapping is a change to the address space of a process.
type Mapping struct {
	Kind        MappingKind
	PID, Parent uint32

	Start, Size, Offset uint64
	Executable          bool
	Device, Inode       uint64 // as stat gives them; 0 for anonymous memory
	Path                string // in the process's mount namespace, or such as "[stack]"
	// Time is when the mapping was made, or 0 if it was found later.
	Time uint64
	// Only recordings have the inode's generation, or the bytes of the file's build id.
	Generation uint64
	BuildID    string
}

// Resolver names addresses. It is told of mappings and asked in time order.
type Resolver interface {
	Map(m *Mapping)
	// Resolve fills s.Frames and s.Cut.
	Resolve(pid uint32, s *Stack)
	// Locate names one address, of the kernel or of the process.
	Locate(pid uint32, addr uint64) Frame
}
