package stuck

import (
	"fmt"
	"testing"
)

// waiter is a process of one thread that waits for lists of processes.
func waiter(pid int, kind Kind, lists ...[]int) *Thread {
	w := Wait{Kind: kind, reads: kind == Pipe}
	for _, pids := range lists {
		var parties []Party
		for _, pid := range pids {
			parties = append(parties, Party{PID: pid})
		}
		w.Holders = append(w.Holders, parties)
	}
	return &Thread{Party: Party{PID: pid, TID: pid}, Waits: []Wait{w}, status: status{state: 'S'}}
}

func running(pid, tid int) *Thread {
	return &Thread{Party: Party{PID: pid, TID: tid}, status: status{state: 'R'}}
}

func TestFindDeadlocks(t *testing.T) {
	woke, zombie := waiter(2, Flock, []int{1}), running(2, 9)
	woke.Woke, zombie.status.state = true, 'Z'
	for name, c := range map[string]struct {
		threads []*Thread
		want    string
	}{
		"three, and one that queues": {[]*Thread{waiter(4, Flock, []int{1}), waiter(1, Flock, []int{2}), waiter(2, Flock, []int{3}), waiter(3, Flock, []int{1})}, "1 2 3 true;"},
		"a chain":                    {[]*Thread{waiter(1, Flock, []int{2}), waiter(2, Flock, []int{3}), running(3, 3)}, ""},
		"one of two readers is in":   {[]*Thread{waiter(1, Flock, []int{2}, []int{3}), waiter(2, Flock, []int{1}), running(3, 3)}, "1 2 true;"},
		"another child can end":      {[]*Thread{waiter(1, Child, []int{2, 3}), waiter(2, Flock, []int{1}), running(3, 3)}, ""},
		"a holder was not looked at": {[]*Thread{waiter(1, Child, []int{2, 3}), waiter(2, Flock, []int{1})}, ""},
		"one has run since":          {[]*Thread{waiter(1, Flock, []int{2}), woke}, ""},
		"a zombie cannot help":       {[]*Thread{waiter(1, Flock, []int{2}), waiter(2, Flock, []int{1}), zombie}, "1 2 true;"},
		"a spare thread":             {[]*Thread{waiter(1, Flock, []int{2}), waiter(2, Flock, []int{1}), running(2, 9)}, "1 2 false;"},
		"idle readers":               {[]*Thread{waiter(1, Pipe, []int{2}), waiter(2, Pipe, []int{1}), running(2, 9)}, ""},
		"threads that contend":       {[]*Thread{waiter(1, Flock, []int{1}), running(1, 9)}, ""},
	} {
		var got string
		for _, d := range findDeadlocks(c.threads) {
			for _, member := range d.Threads {
				got += fmt.Sprint(member.TID, " ")
			}
			got += fmt.Sprint(d.Unless == "", ";")
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
