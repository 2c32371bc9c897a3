package wire

import (
	"bytes"
	"encoding/binary"

	"sysreel/internal/event"
)

// Sent is the type of the record that says who has sent a signal.
const Sent Type = 16

const (
	sentByKernel = 0x01

	partySize = 24
	sentSize  = HeaderSize + 24 + 2*partySize
)

// Sending is the content of a Sent record.
type Sending struct {
	To event.Identity
	// Thread is 0 if any thread of the process may take the signal.
	Thread uint32
	Signal int32
	// Code and PID are those of the siginfo.
	Code   int32
	PID    uint32
	Sender event.Sender
}

// Sending reads a Sent record.
func (r Record) Sending() Sending {
	b := r[HeaderSize:]
	s := Sending{
		To: event.Identity{ID: le.Uint32(b), Birth: le.Uint32(b[4:])}, Thread: r.TID(),
		Signal: int32(le.Uint32(b[8:])), Code: int32(le.Uint32(b[12:])), PID: le.Uint32(b[16:]),
		Sender: event.Sender{Kind: event.KernelSender},
	}
	if !r.Has(sentByKernel) {
		s.Sender = event.Sender{Kind: event.ProcessSender, Process: readParty(b[24:]), Parent: readParty(b[24+partySize:])}
	}
	return s
}

func readParty(b []byte) event.Party { return event.Party{Comm: [16]byte(b), PID: le.Uint32(b[16:])} }

// The kinds of item that are evidence.
const (
	itemFailure = iota + 22
	itemSaid
	itemVerifierLog
)

// failure is the struct of that name in capture/bpf/why.h.
type failure struct {
	Refused, Effective, RootInode, LimitMax, MaxFiles, Position uint64

	Flags, RootMount, MountNS, NetNS uint32
	UID, GID, FSUID, FSGID           uint32
	Limit, FreeFiles                 uint32
	BlockSize, MemoryMask            uint32
	Ancestors                        [4]uint32
	GroupCount, _                    uint32
	Groups                           [32]uint32
	UIDs, GIDs                       idMap
	Cgroup                           [64]byte
}

type idMap struct {
	Count   uint32
	Extents [5]event.IDRange
}

func (m *idMap) whole() bool { return m.Count <= uint32(len(m.Extents)) }

const (
	failureSeccomp = 0x01
	failureUserNS  = 0x02
	failureDirect  = 0x04

	voiceNetlink = 1
	voiceLogPart = 3
)

// readEvidence copies what it keeps, so that the evidence can outlive the record.
func (s *Builder) readEvidence(kind uint8, key uint64, data []byte) bool {
	if s.Call.Evidence == nil {
		s.Call.Evidence = &event.Evidence{}
	}
	e := s.Call.Evidence
	switch kind {
	case itemSaid:
		for line := range bytes.SplitSeq(data, []byte{0}) {
			switch {
			case len(line) == 0:
			case line[0] == voiceNetlink:
				e.Netlink = append(e.Netlink, string(line[1:]))
			case line[0] == voiceLogPart:
				e.Log += string(line[1:])
			default:
				e.Log += string(line[1:]) + "\n"
			}
		}
	case itemVerifierLog:
		if key > uint64(len(data)) {
			_, data, _ = bytes.Cut(data, []byte("\n"))
		}
		e.Verifier = string(data)
	case itemFailure:
		var f failure
		if _, err := binary.Decode(data, le, &f); err != nil {
			return false
		}
		e.Failure = f.circumstances()
	}
	return true
}

func (f *failure) circumstances() *event.Circumstances {
	cgroup, _, _ := bytes.Cut(f.Cgroup[:], []byte{0})
	groups := min(f.GroupCount, uint32(len(f.Groups)))
	c := &event.Circumstances{
		Refused: f.Refused, Effective: f.Effective, UID: f.UID, GID: f.GID, FSUID: f.FSUID, FSGID: f.FSGID,
		Groups: f.Groups[:groups], MoreGroups: groups < f.GroupCount,
		UserNamespace: f.Flags&failureUserNS != 0, UnknownMaps: !f.UIDs.whole() || !f.GIDs.whole(),
		Seccomp:        f.Flags&failureSeccomp != 0,
		MountNamespace: f.MountNS, NetNamespace: f.NetNS, RootMount: f.RootMount, RootInode: f.RootInode, Ancestors: f.Ancestors,
		Reached: event.Limit(f.Limit), Max: f.LimitMax, Cgroup: string(cgroup), MaxFiles: f.MaxFiles, FreeFiles: f.FreeFiles,
		Direct: f.Flags&failureDirect != 0, Position: f.Position, BlockSize: f.BlockSize,
	}
	if f.MemoryMask != 0 {
		c.MemoryAlignment = f.MemoryMask + 1
	}
	if !c.UnknownMaps {
		c.UIDs, c.GIDs = f.UIDs.Extents[:f.UIDs.Count], f.GIDs.Extents[:f.GIDs.Count]
	}
	return c
}
