package decode

import (
	"slices"

	"sysreel/internal/abi"
)

// The masks of asm-generic/termbits.h, which all three ABIs use.
const (
	newlineDelay, returnDelay, tabDelay             = 0x100, 0x600, 0x1800
	backspaceDelay, verticalTabDelay, formFeedDelay = 0x2000, 0x4000, 0x8000
	lineSpeed, characterSize                        = 0x100f, 0x30
)

var (
	termiosFields = fields{
		{"c_iflag", flags(u32, abi.TermInputModes)},
		{"c_oflag", bitfield(u32,
			oneOf(newlineDelay, abi.TermNewlineDelays), oneOf(returnDelay, abi.TermReturnDelays), oneOf(tabDelay, abi.TermTabDelays),
			oneOf(backspaceDelay, abi.TermBackspaceDelays), oneOf(verticalTabDelay, abi.TermVerticalTabDelays),
			oneOf(formFeedDelay, abi.TermFormFeedDelays), anyOf(abi.TermOutputModes))},
		{"c_cflag", bitfield(u32, oneOf(lineSpeed, abi.TermSpeeds), oneOf(characterSize, abi.TermCharacterSizes), anyOf(abi.TermControlModes))},
		{"c_lflag", flags(u32, abi.TermLocalModes)},
		{"c_line", u8.verbose()}, {"c_cc", octets(19).verbose()},
	}
	termios  = structure(termiosFields)
	termios2 = structure(slices.Concat(termiosFields, each(u32.verbose(), "c_ispeed c_ospeed")))

	windowSize = structure(each(u16, "ws_row ws_col ws_xpixel ws_ypixel"))
	modemLines = flags(u32, abi.ModemLines)
)

var terminalIoctls = []*record{
	is("TCGETS TIOCGLCKTRMIOS", argument(out(termios))),
	is("TCSETS TCSETSW TCSETSF TIOCSLCKTRMIOS", argument(in(termios))),
	is("TCGETS2", argument(out(termios2))),
	is("TCSETS2 TCSETSW2 TCSETSF2", argument(in(termios2))),
	is("TIOCGWINSZ", argument(out(windowSize))),
	is("TIOCSWINSZ", argument(in(windowSize))),

	is("TIOCGPGRP TIOCGSID TIOCOUTQ TIOCGETD TIOCGSOFTCAR TIOCGPTN TIOCGPTLCK TIOCGPKT TIOCGEXCL", argument(out(i32))),
	is("TIOCSPGRP TIOCSETD TIOCSSOFTCAR TIOCSPTLCK TIOCPKT", argument(in(i32))),
	is("TCSBRK TCSBRKP", argument(long)),
	is("TIOCSCTTY", argument(i32)),
	is("TIOCNOTTY TIOCEXCL TIOCNXCL TIOCCONS TIOCSBRK TIOCCBRK TIOCVHANGUP TIOCSERCONFIG", nil),
	is("TCFLSH", argument(enum(ulong, abi.TermQueues))),
	is("TCXONC", argument(enum(ulong, abi.TermFlowActions))),
	is("TIOCSTI", argument(in(buffer(fixed(1))))),
	is("TIOCSIG", argument(signal)),
	is("TIOCGDEV", argument(out(device))),
	is("TIOCGPTPEER", argument(fileOpenFlags.briefly(hex(u32)))).returns(fd.briefly(i32)),

	is("TIOCMGET", argument(out(modemLines))),
	is("TIOCMSET TIOCMBIS TIOCMBIC", argument(in(modemLines))),
	is("TIOCGSERIAL", argument(typed(out, "serial_struct"))),
	is("TIOCSSERIAL", argument(typed(in, "serial_struct"))),
	is("TIOCGICOUNT", argument(typed(out, "serial_icounter_struct"))),
}
