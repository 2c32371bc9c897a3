// Floor runs a command under the least that a BPF tracer can cost it, as the
// benchmark's yardstick. It writes the number of records, and of losses, to FILE.
//
//	floor [-no-record] [-safe | -empty] FILE COMMAND...
package main

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel floor floor.c -- -Wall -Werror

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// Only the main thread is marked through the pidfd, so it must be the one that forks the command.
func init() { runtime.LockOSThread() }

var (
	noRecord = flag.Bool("no-record", false, "write no record: the least that a summary can cost")
	safe     = flag.Bool("safe", false, "use the classic tracepoints, which the kernel cannot skip")
	empty    = flag.Bool("empty", false, "use hooks that do nothing")
)

func main() {
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

// load loads only the programs that the flags choose, so that the others add
// nothing to the wall time.
func load() (*ebpf.Collection, error) {
	spec, err := loadFloor()
	if err != nil {
		return nil, err
	}
	wanted := []string{floorProgOnFork, floorProgOnExec, floorProgOnEnter, floorProgOnExit}
	switch {
	case *safe:
		wanted = append(wanted[:2], floorProgOnSafeEnter, floorProgOnSafeExit)
	case *empty:
		wanted = []string{floorProgOnEmptyEnter, floorProgOnEmptyExit}
	}
	maps.DeleteFunc(spec.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return !slices.Contains(wanted, name) })
	if err := spec.Variables[floorVarRecording].Set(!*noRecord); err != nil {
		return nil, err
	}
	return ebpf.NewCollection(spec)
}

func attach(name string, p *ebpf.Program) (link.Link, error) {
	if call, classic := strings.CutPrefix(name, "on_safe_"); classic {
		return link.Tracepoint("raw_syscalls", "sys_"+call, p, nil)
	}
	return link.AttachTracing(link.TracingOptions{Program: p})
}

// detach closes the links side by side, since a classic tracepoint waits for a grace period.
func detach(links []link.Link) {
	var closing sync.WaitGroup
	for _, l := range links {
		closing.Go(func() { l.Close() })
	}
	closing.Wait()
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: floor [-no-record] [-safe | -empty] FILE COMMAND [ARGUMENTS]")
	}
	objects, err := load()
	if err != nil {
		return fmt.Errorf("load: %w", err)
	}
	defer objects.Close()
	var links []link.Link
	defer func() { detach(links) }()
	for name, p := range objects.Programs {
		l, err := attach(name, p)
		if err != nil {
			return fmt.Errorf("attach %s: %w", name, err)
		}
		links = append(links, l)
	}
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return fmt.Errorf("open pidfd: %w", err)
	}
	if err := objects.Maps[floorMapThreads].Put(int32(self), floorThread{}); err != nil {
		return fmt.Errorf("mark launcher: %w", err)
	}
	r, err := mapRing(objects.Maps[floorMapRing])
	if err != nil {
		return fmt.Errorf("map ring: %w", err)
	}

	if err := trace(args[1:], r); err != nil {
		return err
	}
	var lost uint64
	if err := objects.Variables[floorVarLost].Get(&lost); err != nil {
		return fmt.Errorf("read losses: %w", err)
	}
	return os.WriteFile(args[0], fmt.Appendf(nil, "%d records\nLOST %d events\n", r.records, lost), 0o600)
}

func trace(argv []string, r *ring) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-tick:
			r.drain()
		case err := <-done:
			r.drain()
			return err
		}
	}
}

// ring reads a BPF ring buffer in batches. ringbuf.Reader moves the consumer's
// position for each record; that cache line would then cost the target time, and
// raise the floor.
type ring struct {
	consumer, producer *atomic.Uint64
	data               []byte
	records            uint64
}

func mapRing(m *ebpf.Map) (*ring, error) {
	page := os.Getpagesize()
	own, err := unix.Mmap(m.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	kernels, err := unix.Mmap(m.FD(), int64(page), page+int(m.MaxEntries()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &ring{
		consumer: (*atomic.Uint64)(unsafe.Pointer(&own[0])),
		producer: (*atomic.Uint64)(unsafe.Pointer(&kernels[0])),
		data:     kernels[page:],
	}, nil
}

func (r *ring) drain() {
	at := r.consumer.Load()
	for end := r.producer.Load(); at < end; r.records++ {
		length := (*atomic.Uint32)(unsafe.Pointer(&r.data[at&uint64(len(r.data)-1)])).Load()
		if length&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			break
		}
		at += unix.BPF_RINGBUF_HDR_SZ + uint64(length)
	}
	r.consumer.Store(at)
}
