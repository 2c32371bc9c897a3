package diff

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// node is a process in its tree.
type node struct {
	*event.RunProcess
	children []*node
	// words are those of its commands, as given and normalized.
	words, normal []string
	// likeness has hashes of ever less of the process. See match.
	likeness [likenesses]uint64
	partner  *node
}

// The measures by which processes are matched, the strictest first.
const (
	sameEndings  = iota // the commands and exit statuses of it and all its descendants
	sameTree            // only the commands
	sameCommand         // only its own
	sameOperands        // its program, and the arguments that are no options
	sameProgram
	likenesses
)

var seed = maphash.MakeSeed()

func (s *side) plant() {
	var line []*node // the ancestors of the next process
	for i := range s.Processes {
		n := &node{RunProcess: &s.Processes[i], words: commandWords(&s.Processes[i].Process)}
		for _, word := range n.words {
			n.normal = append(n.normal, s.names.normalize(word))
		}
		if line = line[:n.Depth]; n.Depth == 0 {
			s.roots = append(s.roots, n)
		} else {
			line[n.Depth-1].children = append(line[n.Depth-1].children, n)
		}
		line, s.nodes = append(line, n), append(s.nodes, n)
	}
	for _, n := range slices.Backward(s.nodes) {
		operands := slices.DeleteFunc(slices.Clone(n.normal), func(word string) bool { return strings.HasPrefix(word, "-") })
		n.likeness[sameProgram] = maphash.String(seed, n.program())
		n.likeness[sameOperands] = maphash.String(seed, strings.Join(operands, "\n"))
		n.likeness[sameCommand] = maphash.String(seed, strings.Join(n.normal, "\n"))
		tree, endings := n.likeness[sameCommand], n.likeness[sameCommand]+uint64(n.Status)
		for _, child := range n.children { // A sum does not depend on their order.
			tree, endings = tree+child.likeness[sameTree], endings+child.likeness[sameEndings]
		}
		n.likeness[sameTree], n.likeness[sameEndings] = maphash.Comparable(seed, tree), maphash.Comparable(seed, endings)
	}
}

// then stands between the commands of one process.
const then = "(then)"

// commandWords returns the arguments of all that a process ran.
func commandWords(p *event.Process) (words []string) {
	for i, c := range p.Commands {
		if i > 0 {
			words = append(words, then)
		}
		if words = append(words, c.Argv...); c.Cut && len(c.Argv) > 0 {
			words[len(words)-1] = "..." // Where it is cut depends on the lengths of all before it.
		}
	}
	if words == nil {
		return []string{"[" + p.Comm + "]"}
	}
	return words
}

func (n *node) program() string {
	if len(n.Commands) == 0 {
		return n.Comm
	}
	return path.Base(n.Commands[len(n.Commands)-1].Path)
}

// match pairs the children of two processes. Those that are alike by a stricter measure
// are paired first, and like ones in the order of their starts.
func match(a, b []*node, top bool) {
	for measure := range likenesses {
		waiting := map[uint64][]*node{}
		for _, n := range b {
			if n.partner == nil {
				waiting[n.likeness[measure]] = append(waiting[n.likeness[measure]], n)
			}
		}
		for _, n := range a {
			if like := waiting[n.likeness[measure]]; n.partner == nil && len(like) > 0 {
				n.partner, like[0].partner, waiting[n.likeness[measure]] = like[0], n, like[1:]
			}
		}
	}
	if top && len(a) == 1 && len(b) == 1 {
		a[0].partner, b[0].partner = b[0], a[0]
	}
}

// compareProcesses compares the children of parent and of its partner, or the roots.
func (c *comparison) compareProcesses(a, b []*node, parent *node) {
	match(a, b, parent == nil)
	for _, n := range a {
		if n.partner != nil {
			c.compareProcess(n, n.partner)
			c.compareProcesses(n.children, n.partner.children, n)
		}
	}
	for i, nodes := range [][]*node{a, b} {
		c.reportUnmatched(c.sides[i], nodes, parent)
	}
}

func (c *comparison) bothHave(call string) bool {
	return c.sides[0].HasCall(call) && c.sides[1].HasCall(call)
}

func (c *comparison) compareProcess(a, b *node) {
	partial := c.sides[0].Partial || c.sides[1].Partial
	if a.Comm != b.Comm {
		c.sides[1].alias[b.Comm] = a.Comm
	}
	if step := min(a.FirstStep, b.FirstStep); c.bothHave("execve") {
		if !slices.Equal(a.normal, b.normal) {
			d := Difference{Kind: Command, Program: b.Comm, In: differingWords(a, b), Uncertain: partial && len(a.Commands) != len(b.Commands), step: step}
			if a.stopsShortOf(b) {
				d.step = a.LastStep
			} else if b.stopsShortOf(a) {
				d.step = b.LastStep
			}
			c.report(d)
		}
		c.compareEnvironments(a, b, step)
	}
	if a.Status != b.Status && a.Ended && b.Ended {
		// The status of the run that went wrong is the one that follows its cause.
		step := b.LastStep
		if !b.Failed() {
			step = a.LastStep
		}
		c.report(Difference{Kind: Exit, Subject: strings.Join(b.words, " "), In: Pair[string]{ending(a), ending(b)}, step: step})
	} else if a.Ended != b.Ended {
		c.report(Difference{Kind: Exit, Subject: strings.Join(b.words, " "), In: Pair[string]{ending(a), ending(b)}, Uncertain: partial, step: ^uint64(0)})
	}
}

// stopsShortOf reports whether n ran the same commands as other, and ended before the rest of them.
// The reason for that lies in its own calls.
func (n *node) stopsShortOf(other *node) bool {
	shared := len(n.normal)
	return shared < len(other.normal) && other.words[shared] == then && slices.Equal(n.normal, other.normal[:shared])
}

func ending(n *node) string {
	switch status := unix.WaitStatus(n.Status); {
	case !n.Ended:
		return "still runs"
	case status.Signaled():
		return "killed by " + cmp.Or(abi.SignalName(int32(status.Signal())), fmt.Sprint("signal ", int(status.Signal())))
	default:
		return fmt.Sprint("exits with ", status.ExitStatus())
	}
}

// differingWords returns two command lines without most of the start and the end that they share.
func differingWords(a, b *node) (texts Pair[string]) {
	head, tail, most := 0, 0, min(len(a.normal), len(b.normal))
	for head < most && a.normal[head] == b.normal[head] {
		head++
	}
	for head+tail < most && a.normal[len(a.normal)-1-tail] == b.normal[len(b.normal)-1-tail] {
		tail++
	}
	const context = 2
	for i, n := range []*node{a, b} {
		words := slices.Clone(n.words)
		if tail > context+1 {
			words = append(words[:len(words)-tail+context], "...")
		}
		if head > context+2 {
			words = slices.Replace(words, 1, head-context, "...")
		}
		texts[i] = strings.Join(words, " ")
	}
	return texts
}

func variables(environment string) map[string]string {
	all := map[string]string{}
	for variable := range strings.SplitSeq(strings.TrimSuffix(environment, "\x00"), "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		all[name] = "=" + value
	}
	return all
}

// compareEnvironments reports each change of a variable once, and not again for the
// processes that inherit it.
func (c *comparison) compareEnvironments(a, b *node, step uint64) {
	if a.Environment == b.Environment || a.Environment == "" || b.Environment == "" {
		return
	}
	inA, inB := variables(a.Environment), variables(b.Environment)
	both := maps.Clone(inA)
	maps.Copy(both, inB)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		change := [3]string{name, c.sides[0].names.normalize(inA[name]), c.sides[1].names.normalize(inB[name])}
		// The shell sets _ to the path of the command, which is compared as such.
		if change[1] == change[2] || name == "_" || c.variables[change] {
			continue
		}
		c.variables[change] = true
		value := func(v string) string {
			if v == "" {
				return "unset"
			}
			return `"` + v[1:] + `"`
		}
		c.report(Difference{Kind: Environment, Program: b.Comm, Subject: name, In: Pair[string]{value(inA[name]), value(inB[name])}, step: step})
	}
}

// reportUnmatched reports the processes that only one run has. Those of one program that
// ended alike are one difference, and their descendants are none.
func (c *comparison) reportUnmatched(s *side, nodes []*node, parent *node) {
	if !c.bothHave("clone") || !c.bothHave("execve") {
		return
	}
	reported := map[[2]string]int{}
	for _, n := range nodes {
		if n.partner != nil {
			continue
		}
		command, key := strings.Join(n.words, " "), [2]string{n.program(), ending(n)}
		if i, ok := reported[key]; ok {
			c.Differences[i].Others = append(c.Differences[i].Others, command)
			continue
		}
		reported[key] = len(c.Differences)
		d := Difference{Kind: Process, Subject: command, In: s.pair(ending(n), "not started"), Uncertain: s.other.Partial, step: n.FirstStep}
		if parent != nil {
			d.Program = parent.Comm
		}
		c.report(d)
	}
}
