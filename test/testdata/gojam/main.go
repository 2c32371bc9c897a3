// Command gojam parks goroutines in every way, and prints the runtime's own dump of them and
// the addresses that they wait for. Its argument is how many queue for one mutex. It builds
// with Go 1.18 and later.
package main

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	mutex sync.Mutex
	rw    sync.RWMutex
	group sync.WaitGroup
)

type job struct{ id int }

func locker()             { inlined() }
func inlined()            { mutex.Lock() }
func reader()             { rw.RLock() }
func joiner()             { group.Wait() }
func receiver(c chan job) { <-c }
func sender(c chan int)   { c <- 2 }
func sleeper()            { time.Sleep(time.Hour) }

func chooser(a chan job, b chan int) {
	select {
	case <-a:
	case b <- 3:
	}
}

func client(c net.Conn)       { _, _ = c.Read(make([]byte, 1)) }
func acceptor(l net.Listener) { _, _ = l.Accept() }
func blocker(fd int)          { _, _ = syscall.Read(fd, make([]byte, 1)) }

// panicker blocks in a deferred call, above the frame that the runtime fakes for a fault.
func panicker(j *job, c chan job) {
	defer func() { <-c }()
	j.id++
}

func deep(n int, c chan job) {
	var padding [512]byte
	if padding[n] = 1; n == 0 {
		<-c
	}
	deep(n-int(padding[n]), c)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	queued, err := strconv.Atoi(os.Args[1])
	must(err)
	jobs, full := make(chan job), make(chan int, 1)
	full <- 1
	mutex.Lock()
	rw.Lock()
	group.Add(1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	accepted, err := listener.Accept()
	must(err)
	var pipe [2]int
	must(syscall.Pipe(pipe[:]))

	for i := 0; i < queued; i++ {
		go locker()
	}
	go reader()
	go joiner()
	go receiver(jobs)
	go sender(full)
	go chooser(jobs, full)
	go sleeper()
	go client(conn)
	go acceptor(listener)
	go blocker(pipe[0])
	go panicker(nil, jobs)
	go deep(20, jobs)
	fmt.Printf("ready %p %p %p %p %p %s\n", &mutex, &rw, &group, jobs, full, listener.Addr())

	// Each line of input asks for a dump.
	dump := make([]byte, 1<<20)
	for {
		if _, err := os.Stdin.Read(dump[:1]); err != nil {
			break
		}
		fmt.Printf("%s\nend of dump\n", dump[:runtime.Stack(dump, true)])
	}
	runtime.KeepAlive(accepted)
}
