package requests

import (
	"bytes"
	"cmp"
	"net/netip"

	"sysreel/internal/decode"
	"sysreel/internal/decode/protocol"
	"sysreel/internal/decode/protocol/dns"
	"sysreel/internal/event"
)

// flow is the conversation of a datagram socket with one peer. It lasts while a query is open.
type flow struct {
	stream
	link    link[*flow]
	address netip.AddrPort
}

func (s *socket) takeDatagrams(x *transfer) {
	_, connected := s.info.Endpoints()
	if x.errno != 0 {
		if f := s.flows[unmapped(connected)]; f != nil {
			s.endFlow(f, event.Unanswered, x.at.last, x.errno)
		}
		return
	}
	for pieces := x.payload.Pieces; len(pieces) > 0; {
		peer, in, n := connected, protocol.Input{}, 0
		if pieces[0].Message {
			peer, pieces = cmp.Or(decode.InetAddress(pieces[0].Data), connected), pieces[1:]
		}
		for ; n < len(pieces) && !pieces[n].Message; n++ {
			switch p := &pieces[n]; {
			case n == 0:
				in = protocol.Input{Data: p.Data, Gap: p.Len - uint64(len(p.Data))}
			case in.Gap == 0:
				in = protocol.Input{Data: bytes.Join([][]byte{in.Data, p.Data}, nil), Gap: p.Len - uint64(len(p.Data))}
			default:
				in.Gap += p.Len
			}
		}
		s.takeDatagram(x, unmapped(peer), in)
		pieces = pieces[n:]
	}
}

func unmapped(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}

func (s *socket) takeDatagram(x *transfer, peer netip.AddrPort, in protocol.Input) {
	t, f := s.tracker, s.flows[peer]
	if f == nil && t.open < maxOpen && dns.Datagrams.Detect(in.Data, false) == protocol.Yes {
		f = &flow{address: peer, stream: stream{
			tracker: t, tally: &s.tally, socket: s, peer: spell(peer), protocol: &dns.Datagrams, requests: x.direction,
		}}
		if f.parser = dns.Datagrams.New(&f.stream, false); s.flows == nil {
			s.flows = map[netip.AddrPort]*flow{}
		}
		s.flows[peer] = f
		s.waiting.push(&f.link, f)
		s.plain.watch()
	}
	if f == nil {
		s.bytes += in.Len()
		return
	}
	// One bad datagram says nothing of the others.
	f.at, f.heard = &x.at, x.at.last
	if f.parser.Feed(f.side(x.direction), &in) != nil {
		s.bytes += in.Len()
	}
	if s.waiting.touch(&f.link); f.open.len == 0 || t.open > maxOpen {
		s.endFlow(f, event.Unfollowed, x.at.last, 0)
	}
	f.at = nil
}

func (s *socket) endFlow(f *flow, outcome event.RequestOutcome, when uint64, errno int) {
	f.drop(outcome, when, errno)
	delete(s.flows, f.address)
	s.waiting.remove(&f.link)
}

// expire gives up the peers that have been silent for long.
func (s *socket) expire() {
	for now := s.tracker.now; s.waiting.len > 0 && now >= s.waiting.first.owner.heard+giveUpAfter; {
		s.endFlow(s.waiting.first.owner, event.Unanswered, now, 0)
	}
}
