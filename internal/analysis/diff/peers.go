package diff

import (
	"net/netip"
	"slices"
	"strings"

	"sysreel/internal/event"
)

// firstEphemeralPort is where Linux starts by default when it picks a port.
const firstEphemeralPort = 32768

// contact is all that a run did with the peers that have one normalized name.
type contact struct {
	key   string
	first *event.RunPeer
	// works says that some connection was made or some data moved.
	works  bool
	errors []string
}

func (s *side) contacts() (list []*contact, byKey map[string]*contact) {
	byKey = map[string]*contact{}
	for i := range s.Peers {
		p := &s.Peers[i]
		if p.Address == "" && p.Listener == "" {
			continue // a socketpair
		}
		key := p.Protocol + " " + s.normalizeAddress(p.Address) + " " + s.normalizeAddress(p.Listener)
		c := byKey[key]
		if c == nil {
			c = &contact{key: key, first: p}
			byKey[key], list = c, append(list, c)
		}
		if p.Step < c.first.Step {
			c.first = p
		}
		c.works = c.works || p.Connected+p.Earlier+p.In+p.Out > 0
		for _, e := range slices.Concat(p.Failed, p.Errors) {
			c.errors = append(c.errors, errnoName(e.Errno))
		}
		slices.Sort(c.errors)
		c.errors = slices.Compact(c.errors)
	}
	return list, byKey
}

// normalizeAddress changes only the port of an internet address, since any of its other
// numbers might equal an id.
func (s *side) normalizeAddress(address string) string {
	a, err := netip.ParseAddrPort(address)
	if _, bare := netip.ParseAddr(address); bare == nil {
		return address
	} else if err != nil {
		return s.names.normalize(address)
	} else if a.Port() >= firstEphemeralPort {
		return a.Addr().String() + ":" + anyNumber
	}
	return a.Addr().String() + ":" + s.names.normalize(address[strings.LastIndexByte(address, ':')+1:])
}

func (c *contact) outcome() string {
	switch errors := strings.Join(c.errors, " or "); {
	case errors == "" && c.works:
		return "reached"
	case errors == "":
		return "tried without an answer"
	case c.works:
		return "at times fails with " + errors
	default:
		return "fails with " + errors
	}
}

func (c *contact) subject() string {
	if c.first.Listener != "" {
		return strings.TrimSpace(c.first.Protocol+" "+c.first.Address) + " -> " + c.first.Listener
	}
	return c.first.Protocol + " " + c.first.Address
}

func (c *comparison) comparePeers() {
	if !c.bothHave("connect") {
		return
	}
	var lists Pair[[]*contact]
	var byKey Pair[map[string]*contact]
	for i, s := range c.sides {
		lists[i], byKey[i] = s.contacts()
	}
	for i, s := range c.sides {
		for _, own := range lists[i] {
			d := Difference{Kind: Peer, Program: own.first.Program, Subject: own.subject(), step: own.first.Step}
			switch other := byKey[1-i][own.key]; {
			case other == nil:
				d.In, d.Uncertain = s.pair(own.outcome(), "not tried"), s.other.Partial
				c.report(d)
			case i == 0:
			case own.outcome() != other.outcome():
				d.In = s.pair(own.outcome(), other.outcome())
				c.report(d)
				fallthrough
			default:
				if a, err := netip.ParseAddrPort(own.first.Address); err == nil && a.Port() < firstEphemeralPort && own.subject() != other.subject() {
					c.Moved = append(c.Moved, s.pair(own.subject(), other.subject()))
				}
			}
		}
	}
}
