package debuginfo

import "sysreel/internal/binary/cursor"

// A form is a DW_FORM: how a value is encoded.
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formAddrIndex     form = 0x1f01
	formStrIndex      form = 0x1f02
	formRefAlt        form = 0x1f20
	formStrpAlt       form = 0x1f21
)

// size returns how many bytes a value takes, or -1 if that varies.
func (f form) size(offsetSize int) int8 {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formAddr, formData8, formRef8, formRefSig8:
		return 8
	case formData16:
		return 16
	case formStrp, formRefAddr, formSecOffset, formStrpSup, formLineStrp, formRefAlt, formStrpAlt:
		return int8(offsetSize)
	}
	return -1
}

// local reports whether f refers to an entry of the same unit.
func (f form) local() bool { return formRef1 <= f && f <= formRefUdata }

// Value is an attribute's value. The zero Value is that of an absent attribute.
type Value struct {
	// Number is a constant, a flag or an offset. Only a form that is signed extends its sign.
	Number uint64
	// Block is an expression or a wide constant, and otherwise nil.
	Block []byte

	form form
	unit *Unit
}

func (u *Unit) read(c *cursor.Cursor, f *field) Value {
	v := Value{form: f.form, unit: u}
	switch f.form {
	case formFlagPresent:
		v.Number = 1
	case formImplicitConst:
		v.Number = uint64(f.constant)
	case formSdata:
		v.Number = uint64(c.SLEB())
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formAddrIndex, formStrIndex:
		v.Number = c.ULEB()
	case formString:
		v.Number = uint64(c.Pos)
		c.CString()
	case formBlock, formExprloc:
		v.Block = c.Bytes(c.ULEB())
	case formBlock1:
		v.Block = c.Bytes(c.Uint(1))
	case formBlock2:
		v.Block = c.Bytes(c.Uint(2))
	case formBlock4:
		v.Block = c.Bytes(c.Uint(4))
	case formData16:
		v.Block = c.Bytes(16)
	case formStrx3, formAddrx3:
		v.Number = c.Uint(2) | c.Uint(1)<<16
	default: // which fails for a form that is not known
		v.Number = c.Uint(int(f.size))
	}
	if c.Bad {
		return Value{}
	}
	return v
}

// Present reports whether there is such an attribute.
func (v Value) Present() bool { return v.form != 0 }

// Constant reports whether Number is a constant.
func (v Value) Constant() bool {
	switch v.form {
	case formData1, formData2, formData4, formData8, formSdata, formUdata, formImplicitConst:
		return true
	}
	return false
}

// Text returns a string, or nil.
func (v Value) Text() []byte {
	switch u := v.unit; v.form {
	case formString:
		return cursor.StringAt(u.info, v.Number)
	case formStrp:
		return cursor.StringAt(u.data.str(), v.Number)
	case formLineStrp:
		return cursor.StringAt(u.data.section("line_str"), v.Number)
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formStrIndex:
		if offset, ok := u.element("str_offsets", u.strings, v.Number, u.offsetSize); ok {
			return cursor.StringAt(u.data.str(), offset)
		}
	case formStrpAlt, formStrpSup:
		if shared := u.data.shared(); shared != nil {
			return cursor.StringAt(shared.str(), v.Number)
		}
	}
	return nil
}

// Address returns an address, if the value is one.
func (v Value) Address() (uint64, bool) {
	switch v.form {
	case formAddr:
		return v.Number, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formAddrIndex:
		return v.unit.Address(v.Number)
	}
	return 0, false
}

// Address returns one of the unit's table of addresses.
func (u *Unit) Address(index uint64) (uint64, bool) { return u.element("addr", u.addresses, index, 8) }

func (u *Unit) element(section string, base, index uint64, size int) (uint64, bool) {
	c := cursor.At(u.holder(section), base+index*uint64(size))
	v := c.Uint(size)
	return v, !c.Bad
}

// Entry returns the entry that the value refers to.
func (v Value) Entry() Entry {
	switch u := v.unit; {
	case v.form.local():
		return u.entryAt(u.start + int(v.Number))
	case v.form == formRefAddr:
		return u.data.entryAt(v.Number)
	case v.form == formRefAlt || v.form == formRefSup4:
		return u.data.shared().entryAt(v.Number)
	case v.form == formRefSig8:
		return u.data.typeWith(v.Number)
	}
	return Entry{}
}
