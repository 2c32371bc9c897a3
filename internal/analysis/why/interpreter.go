package why

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/opath"
)

const (
	// maxInterpreters is how many of them the kernel goes through for one program.
	maxInterpreters = 5
	// scriptHead is how much of a script the kernel reads for its first line.
	scriptHead = 256
)

// checkInterpreter is for a program that is itself in order.
func (w *walk) checkInterpreter(program *node) []event.Reason {
	if w.depth == maxInterpreters || !w.isLocal(program) {
		return nil
	}
	fd, err := unix.FcntlInt(uintptr(program.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	handle := os.NewFile(uintptr(fd), program.name)
	defer handle.Close()
	file, err := opath.Reopen(handle)
	if err != nil {
		return nil
	}
	defer file.Close()
	// A relative name would start at the working directory, which is not known.
	kind, name := interpreterOf(file)
	if !strings.HasPrefix(name, "/") {
		return nil
	}
	why := w.check(pathUse{name: name, intent: executes | runs}, w.depth+1)
	if why == nil {
		return nil
	}
	rest := "and " + why[0].Text
	if why[0].Text == name+" does not exist" {
		rest = "which does not exist"
	}
	w.link = "" // A link to the program has no part in this.
	return []event.Reason{{Kind: "interpreter", Text: fmt.Sprintf("the %s %s has the interpreter %s, %s", kind, program.name, name, rest)}}
}

// interpreterOf returns no name if the program has none.
func interpreterOf(file io.ReaderAt) (kind, name string) {
	var head [scriptHead]byte
	n, _ := file.ReadAt(head[:], 0)
	if line, ok := bytes.CutPrefix(head[:n], []byte("#!")); ok {
		// A carriage return is part of the name.
		line = bytes.TrimLeft(line, " \t")
		if end := bytes.IndexAny(line, " \t\n\x00"); end >= 0 {
			line = line[:end]
		}
		return "script", string(line)
	}
	program, err := elf.NewFile(file)
	if err != nil {
		return "", ""
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			path, _ := io.ReadAll(io.LimitReader(segment.Open(), unix.PathMax))
			return "ELF file", unix.ByteSliceToString(path)
		}
	}
	return "", ""
}
