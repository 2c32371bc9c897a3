package symbol

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// anonymousName is the Path of a process's code that is in no file. Its Inode is the pid.
const anonymousName = "[anon]"

func isAnonymous(path string) bool {
	return hasPrefix(path, "//anon", "/dev/zero", "/anon_hugepage", "[anon", "[heap]", "[stack")
}

// generatedCode is what a compiler that runs inside a process has listed in /tmp/perf-PID.map.
type generatedCode []generatedFunction

type generatedFunction struct {
	start, size uint64
	name        string
}

func (r *Recording) nameGenerated(c *Code) {
	b := c.Binary
	if b.generated == nil {
		var list generatedCode
		if r.origin.Local || r.sources.Root != "" {
			list, b.size = readGenerated(filepath.Join(r.sources.Root, fmt.Sprintf("/tmp/perf-%d.map", b.Inode)))
		}
		r.makeRoom(b)
		b.generated, r.tables = &list, r.tables+b.size
	}
	list, at := *b.generated, c.Offset-before(c.role)
	if i := sort.Search(len(list), func(i int) bool { return list[i].start > at }) - 1; i >= 0 && at-list[i].start < list[i].size {
		c.Symbol, c.SymbolOffset = list[i].name, c.Offset-list[i].start
	}
}

// readGenerated also estimates the bytes that the list occupies.
func readGenerated(path string) (list generatedCode, size int) {
	const most = 128 << 20
	f := openRegular(path)
	if f == nil {
		return nil, 0
	}
	defer f.Close()
	// Anyone can write to /tmp. Root reads the lists of all, since it records the processes of all.
	var st unix.Stat_t
	if me := uint32(os.Geteuid()); unix.Fstat(int(f.Fd()), &st) != nil || me != 0 && st.Uid != me && st.Uid != 0 {
		return nil, 0
	}
	hex := func(s string) (uint64, error) { return strconv.ParseUint(strings.TrimPrefix(s, "0x"), 16, 64) }
	for lines := bufio.NewScanner(io.LimitReader(f, most)); size < most && lines.Scan(); {
		words := strings.SplitN(lines.Text(), " ", 3)
		if len(words) < 3 {
			continue
		}
		start, err1 := hex(words[0])
		length, err2 := hex(words[1])
		if err1 == nil && err2 == nil {
			list, size = append(list, generatedFunction{start, length, words[2]}), size+64+len(words[2])
		}
	}
	slices.SortStableFunc(list, func(a, b generatedFunction) int { return cmp.Compare(a.start, b.start) })
	return list, size
}
