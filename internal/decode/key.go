package decode

import (
	"slices"

	"sysreel/internal/abi"
)

var (
	keySerial = special(i32, abi.KeySpecials)
	// A command that reads a key's data returns the size of all there is.
	keyData = buffer(byResult.atMost("arg4"))
	keyLoad = args{{"arg2", keySerial}, {"arg3", in(buffer(by("arg4")))}, {"arg4", ulong}, {"arg5", keySerial}}
)

// keyDataFits is for the commands that write nothing unless there is room for all.
func keyDataFits(d *Decoder) bool { return uint64(d.call.Ret) <= d.get("arg4") }

func rareKeyCases() []*record {
	spare := func(n int) field { return field{"spare", inline(hex(u32), n).nonzero()} }
	derivation := structure(fields{{"hashname", label}, {"otherinfo", follow(buffer(by("otherinfolen")))}, {"otherinfolen", u32}, spare(8)})
	sizes := func(second string) *kind {
		return in(structure(fields{{"key_id", keySerial}, {"in_len", u32}, {second, u32}, spare(7)}))
	}
	// The length of an input is a field of the struct that arg2 points to.
	input := func(offset int) *kind { return in(binary(memberOf("arg2", offset))) }
	return []*record{
		is("KEYCTL_SETPERM", args{{"arg2", keySerial}, refined("arg3", hex(u32), flags(u32, abi.KeyPermissions))}),
		is("KEYCTL_MOVE", append(each(keySerial, "arg2 arg3 arg4"), refined("arg5", hex(u32), flags(u32, abi.KeyMoveFlags)))),
		is("KEYCTL_DH_COMPUTE", refinedArgs(in(structure(each(keySerial, "private prime base"))), out(keyData), ulong, in(derivation))),
		is("KEYCTL_PKEY_QUERY", refinedArgs(keySerial, mustBeZero, label, out(structure(slices.Concat(
			fields{{"supported_ops", flags(u32, abi.KeyOperations)}, {"key_size", u32}},
			each(u16, "max_data_size max_sig_size max_enc_size max_dec_size")))))),
		is("KEYCTL_PKEY_ENCRYPT KEYCTL_PKEY_DECRYPT KEYCTL_PKEY_SIGN", refinedArgs(sizes("out_len"), label, input(4), out(binary(byResult)))),
		is("KEYCTL_PKEY_VERIFY", refinedArgs(sizes("in2_len"), label, input(4), input(8))),
	}
}

var keyCalls = []*row{
	sys("add_key", args{{"_type", label}, {"_description", label}, {"_payload", in(buffer(by("plen")))}, {"plen", ulong}, {"ringid", keySerial}}),
	sys("request_key", args{{"_type", label}, {"_description", label}, {"_callout_info", text}, {"destringid", keySerial}}),
	sys("keyctl", append(args{{"option", enum(u32, abi.KeyctlCommands)}}, each(hex(ulong), "arg2 arg3 arg4 arg5")...)).on("option", abi.KeyctlCommands,
		is("KEYCTL_SESSION_TO_PARENT", nil),
		is("KEYCTL_JOIN_SESSION_KEYRING", args{{"arg2", label}}),
		is("KEYCTL_SET_REQKEY_KEYRING", args{{"arg2", enum(i32, abi.KeyRequestDefaults)}}),
		is("KEYCTL_REVOKE KEYCTL_CLEAR KEYCTL_INVALIDATE KEYCTL_ASSUME_AUTHORITY", args{{"arg2", keySerial}}),
		is("KEYCTL_LINK KEYCTL_UNLINK", each(keySerial, "arg2 arg3")),
		is("KEYCTL_GET_KEYRING_ID KEYCTL_SET_TIMEOUT", args{{"arg2", keySerial}, {"arg3", u32}}),
		is("KEYCTL_CHOWN", args{{"arg2", keySerial}, {"arg3", owner}, {"arg4", owner}}),
		is("KEYCTL_GET_PERSISTENT", args{{"arg2", owner}, {"arg3", keySerial}}),
		is("KEYCTL_DESCRIBE KEYCTL_READ", optionArgs(keySerial, outWhen(keyData, keyDataFits), ulong)),
		is("KEYCTL_GET_SECURITY", optionArgs(keySerial, out(keyData), ulong)),
		is("KEYCTL_UPDATE", keyLoad[:3]),
		is("KEYCTL_INSTANTIATE", keyLoad),
		is("KEYCTL_INSTANTIATE_IOV", args{{"arg2", keySerial}, {"arg3", in(iovecs(by("arg4")))}, {"arg4", u32}, {"arg5", keySerial}}),
		is("KEYCTL_SEARCH", args{{"arg2", keySerial}, {"arg3", label}, {"arg4", label}, {"arg5", keySerial}}),
		is("KEYCTL_RESTRICT_KEYRING", args{{"arg2", keySerial}, {"arg3", label}, {"arg4", label}}),
		is("KEYCTL_NEGATE", args{{"arg2", keySerial}, {"arg3", u32}, {"arg4", keySerial}}),
		is("KEYCTL_REJECT", args{{"arg2", keySerial}, {"arg3", u32}, {"arg4", i32.shownBy(showErrno)}, {"arg5", keySerial}}),
		is("KEYCTL_WATCH_KEY", args{{"arg2", keySerial}, {"arg3", fd}, {"arg4", i32}}),
		is("KEYCTL_CAPABILITIES", args{{"arg2", out(binary(byResult.atMost("arg3")))}, {"arg3", ulong}}),
	).also(rareKeyCases),
}
