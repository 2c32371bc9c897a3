package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// results returns what a function's return probe showed, in order.
func (t *trace) results(event string) string {
	var all []string
	for _, o := range t.all("name=" + event + "__return") {
		all = append(all, fmt.Sprint(o.number("args.retval")))
	}
	return strings.Join(all, " ")
}

// calls gives each return as "argument:result", by the entry that its duration leads back to.
func (t *trace) calls(event, argument string) string {
	var all []string
	entries := t.all("name=" + event)
	for _, r := range t.all("name=" + event + "__return") {
		call := "?"
		if i := slices.IndexFunc(entries, func(e object) bool {
			return e.number("time_ns") == r.number("time_ns")-r.number("duration_ns")
		}); i >= 0 {
			call = fmt.Sprint(entries[i].number("args." + argument))
		}
		all = append(all, fmt.Sprint(call, ":", r.number("args.retval")))
	}
	return strings.Join(all, " ")
}

func TestReturnsPairWithTheirEntries(t *testing.T) {
	for _, c := range []struct{ function, argument, scenario, want string }{
		{"await_turn", "who", "fibers", "0:100 1:101 0:100 1:101"},
		{"await_turn", "who", "copied_fibers", "?:100 1:101"},
		// The second call is left by longjmp, and helper's own callers return by the same instruction.
		{"relay", "n", "tails", "1:4 9:20"},
		{"is_even", "n", "tails", "1:0 3:0 5:0"},
	} {
		t.Run(c.function+" in "+c.scenario, func(t *testing.T) {
			s := beginHits(t)
			sysreel := s.json("--probe", c.function, "--probe", c.function+"%return", "./hits", c.scenario)
			got := sysreel.finish().calls("probe_hits:"+c.function, c.argument)
			if warned := sysreel.stderr(); got != c.want || warned != "" {
				t.Errorf("calls %q, want %q and no warning", got, c.want)
			}
		})
	}
}

func TestReturnsOfDeepRecursion(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	s.json("--probe", "descend%return", "./hits", "deep").finish().has(100, "type=event").has(0, "duration_ns=null")
}

// The stack is as the kernel's return probe has it, and the instruction pointer is in the caller.
func TestReturnsSeeTheStackAfterTheCall(t *testing.T) {
	s := beginHits(t, needAnyKernel, needAMD64)
	trace := s.json("--probe", "nap top=$stack to=$stack0", "--probe", "nap%return top=$stack to=%ip", "./hits", "naps").finish()
	entry, exit := trace.all("name=probe_hits:nap")[0], trace.all("name=probe_hits:nap__return")[0]
	if exit.number("args.top") != entry.number("args.top")+8 || exit.number("args.to") != entry.number("args.to") {
		t.Errorf("entry %s\nreturn %s", entry.line, exit.line)
	}
}

func TestReturnsOfOptimisedCode(t *testing.T) {
	for _, compiler := range []string{"gcc -O2", "gcc -Os -fno-pie -no-pie", "gcc -O2 -fcf-protection", "clang-19 -Os", "clang-19 -O2 -fno-pie -no-pie"} {
		t.Run(compiler, func(t *testing.T) {
			s := begin(t, needHost)
			s.compile(compiler + " -g -fexceptions -pthread $src/exits.c -o exits")
			run := func(definitions ...string) (*trace, string) {
				var args []string
				for _, d := range definitions {
					args = append(args, "--probe", d)
				}
				sysreel := s.json(append(args, "./exits")...)
				trace := sysreel.finish()
				s.matches(sysreel.stdout(), `\Areleased\n\z`)
				return trace, sysreel.stderr()
			}
			const event = "probe_exits:"
			trace, said := run("rarely%return", "choose%return", "maybe_relay%return", "drain", "drain%return", "whence%return", "leave%return")
			for function, want := range map[string]string{"rarely": "10 -2 -2 30 40", "choose": "21 22 23", "maybe_relay": "-2 2 40", "leave": ""} {
				if got := trace.results(event + function); got != want {
					t.Errorf("%s returned %q, want %q", function, got, want)
				}
			}
			trace.has(1, "name="+event+"drain").has(1, "name="+event+"drain__return").has(1, "name="+event+"whence__return").has(0, "duration_ns=null")
			if strings.Contains(said, "return address") {
				t.Errorf("a needless warning: %s", said)
			}

			trace, said = run("wait_then_parse%return", "labels%return")
			trace.has(1, "name="+event+"wait_then_parse__return").has(1, "name="+event+"labels__return args.retval=77").has(0, "duration_ns=null")
			s.matches(said, `^sysreel: wait_then_parse%return needs the kernel's return probe, since .*another file.*exception.*fibers`)
		})
	}
}

func TestReturnsOfALastingEventComeWithAWarning(t *testing.T) {
	s := beginHits(t, needHost)
	event := s.eventGroup() + ":back"
	s.matches(s.probe("-x", "./hits", event+"=parse%return").exits(0).stderr(), `^sysreel: as a lasting event.*exception.*fibers`)
	for _, verb := range []string{"trace", "record"} {
		s.matches(s.command("sysreel", verb, "-e", event, "./hits", "twelve").exits(0).stderr(), `\Asysreel: `+event+` is the kernel's return probe.*fibers`)
	}
}

func TestHitsByFramePointerHaveTheirCaller(t *testing.T) {
	s := beginHits(t)
	s.json("--call-graph", "fp", "--probe", "descend", "--probe", "descend%return", "./hits", "deep").finish().
		has(2*99, "stack.0.symbol=descend stack.1.symbol=descend")
}
