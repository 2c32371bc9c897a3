package kallsyms

import (
	"bufio"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"
)

// Path is where the running kernel lists its symbols.
const Path = "/proc/kallsyms"

// ImageName is perf's name for the kernel proper, as opposed to its modules.
const ImageName = "[kernel.kallsyms]"

// Entry is one line of the list.
type Entry struct {
	// Addr is 0 if the kernel hides its addresses from the reader.
	Addr uint64
	Name string
	// Module is such as "[ext4]", or empty for the kernel proper.
	Module string
	IsCode bool
}

// Entries yields the well-formed lines of a list, in its order.
func Entries(text string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for line := range strings.Lines(text) {
			if e, ok := parseEntry(line); ok && !yield(e) {
				return
			}
		}
	}
}

func parseEntry(line string) (e Entry, ok bool) {
	hex, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	addr, err := strconv.ParseUint(hex, 16, 64)
	if err != nil || len(rest) < 3 {
		return e, false
	}
	e.Addr, e.IsCode = addr, strings.Contains("tTwW", rest[:1])
	e.Name, e.Module, _ = strings.Cut(rest[2:], "\t")
	return e, true
}

// Address returns the address that a list gives to a symbol of the kernel proper, or 0.
func Address(text, name string) uint64 {
	end := strings.Index(text, " "+name+"\n")
	if end < 0 {
		return 0
	}
	e, _ := parseEntry(text[strings.LastIndexByte(text[:end], '\n')+1:end] + " " + name)
	return e.Addr
}

// Read returns the text of the list in a file, or "" if it cannot be read.
func Read(path string) string {
	const usualSize, maxSize = 8 << 20, 256 << 20
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	var text strings.Builder
	text.Grow(usualSize)
	if _, err := io.Copy(&text, io.LimitReader(f, maxSize)); err != nil {
		return ""
	}
	return text.String()
}

// TextStart returns the symbol at which the running kernel's code starts: _text,
// or _stext on the arm64 kernels that list no _text. It reads only the head of the list.
func TextStart() (start Entry) {
	f, err := os.Open(Path)
	if err != nil {
		return start
	}
	defer f.Close()
	const nearby = 100 // lines
	for lines, past := bufio.NewScanner(f), 0; past < nearby && start.Name != "_text" && lines.Scan(); {
		if e, _ := parseEntry(lines.Text()); e.Module == "" && (e.Name == "_text" || e.Name == "_stext") {
			start = e
		} else if start.Name != "" {
			past++
		}
	}
	return start
}

// Module is a loaded kernel module.
type Module struct {
	Name        string // such as "[ext4]"
	Start, Size uint64
}

// Modules lists the modules of the running kernel.
func Modules() (modules []Module) {
	text, _ := os.ReadFile("/proc/modules")
	for line := range strings.Lines(string(text)) {
		if f := strings.Fields(line); len(f) >= 6 {
			size, _ := strconv.ParseUint(f[1], 10, 64)
			start, _ := strconv.ParseUint(f[5], 0, 64)
			modules = append(modules, Module{"[" + f[0] + "]", start, size})
		}
	}
	return modules
}
