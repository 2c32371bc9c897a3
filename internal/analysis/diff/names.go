package diff

import (
	"cmp"
	"iter"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sysreel/internal/event"
)

// A normalizer rewrites the paths, arguments and addresses of one run so that what
// changes from run to run reads the same in both. It replaces only words that the other
// run does not have, so a number that merely looks like an id stays.
type normalizer struct {
	standIns map[string]string
	// directories are the working directories of both runs, the longer first, if they differ.
	directories []string
	temporary   int
}

// The stand-ins start with a NUL, which no path or argument has.
const (
	anyName      = "\x00name"
	anyNumber    = "\x00number"
	anyDirectory = "\x00."
)

// numberedPath matches the paths that end with a number which the kernel chose.
var numberedPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(/proc|/task|/fd|/fdinfo|/dev/pts)/\d+\b`)
})

// scratchPath matches the paths whose last two components say that they are temporary.
var scratchPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(te?mp[^/]*|/(te?mp|shm)/[^/]*)$`) })

func newNormalizers(a, b *event.Run) (pair Pair[*normalizer]) {
	runs := Pair[*event.Run]{a, b}
	var vocabularies Pair[map[string]bool]
	forBoth(func(i int) { vocabularies[i] = vocabulary(runs[i]) })
	var directories []string
	if a.Directory != b.Directory && len(a.Directory) > 1 && len(b.Directory) > 1 {
		directories = []string{a.Directory, b.Directory}
		slices.SortFunc(directories, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	}
	for i, run := range runs {
		n, invented := &normalizer{standIns: map[string]string{}, directories: directories}, inventedWords(run)
		for word := range vocabularies[i] {
			if vocabularies[1-i][word] {
				continue
			}
			switch number, err := strconv.ParseUint(word, 10, 32); {
			case err == nil && (run.IDs[uint32(number)] || run.Ports[uint32(number)]), isAddress(word):
				n.standIns[word] = anyNumber
			case invented[word]:
				n.standIns[word] = anyName
				n.temporary++
			}
		}
		pair[i] = n
	}
	return pair
}

func isAddress(word string) bool {
	_, err := strconv.ParseUint(word, 0, 64)
	return err == nil && strings.HasPrefix(word, "0x") && len(word) >= len("0x400000")
}

func inWord(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// words yields each run of letters, digits and underscores with its offset.
func words(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for end := 0; end < len(text); end++ {
			start := end
			for end < len(text) && inWord(text[end]) {
				end++
			}
			if end > start && !yield(start, text[start:end]) {
				return
			}
		}
	}
}

func addWords(set map[string]bool, text string) {
	for _, word := range words(text) {
		set[word] = true
	}
}

func vocabulary(run *event.Run) map[string]bool {
	set, environments := map[string]bool{}, map[string]bool{}
	for i := range run.Facts {
		addWords(set, run.Facts[i].Object)
		addWords(set, run.Facts[i].Target)
	}
	for i := range run.Peers {
		addWords(set, run.Peers[i].Address)
		addWords(set, run.Peers[i].Listener)
	}
	for i := range run.Processes {
		p := &run.Processes[i]
		if !environments[p.Environment] {
			environments[p.Environment] = true
			addWords(set, p.Environment)
		}
		for _, c := range p.Commands {
			addWords(set, strings.Join(c.Argv, " "))
		}
	}
	return set
}

// inventedWords returns the words in the names of a run's temporary files. Such a file is
// created only if its name is free, and is private, named or placed as such files are, or
// removed again. A word that its process was given as an argument is not invented.
func inventedWords(run *event.Run) map[string]bool {
	removed, invented := map[string]bool{}, map[string]bool{}
	for i := range run.Facts {
		if f := &run.Facts[i]; f.Use&event.Removes != 0 {
			addWords(removed, f.Object)
		}
	}
	given := map[int]map[string]bool{}
	for i := range run.Facts {
		f := &run.Facts[i]
		if f.Use&event.Invents == 0 || f.Process < 0 {
			continue
		}
		if given[f.Process] == nil {
			given[f.Process] = map[string]bool{}
			for _, c := range run.Processes[f.Process].Commands {
				addWords(given[f.Process], strings.Join(c.Argv, " "))
			}
		}
		scratch := f.Use&event.Conceals != 0 || scratchPath().MatchString(f.Object)
		for _, word := range words(path.Base(f.Object)) {
			if !given[f.Process][word] && (scratch || removed[word]) {
				invented[word] = true
			}
		}
	}
	return invented
}

func (n *normalizer) normalize(text string) string {
	for _, dir := range n.directories {
		text = replaceDirectory(text, dir)
	}
	if strings.Contains(text, "/proc/") || strings.Contains(text, "/dev/") {
		text = numberedPath().ReplaceAllString(text, "$1/"+anyNumber)
	}
	if len(n.standIns) == 0 {
		return text
	}
	var b []byte
	done := 0
	for at, word := range words(text) {
		if standIn, ok := n.standIns[word]; ok {
			b, done = append(append(b, text[done:at]...), standIn...), at+len(word)
		}
	}
	if done == 0 {
		return text
	}
	return string(b) + text[done:]
}

// replaceDirectory leaves a longer name that starts like dir alone.
func replaceDirectory(text, dir string) string {
	before, after, found := strings.Cut(text, dir)
	switch {
	case !found:
		return text
	case after != "" && (inWord(after[0]) || after[0] == '-' || after[0] == '.'):
		return before + dir + replaceDirectory(after, dir)
	}
	return before + anyDirectory + replaceDirectory(after, dir)
}
