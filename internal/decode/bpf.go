package decode

import (
	"slices"

	"sysreel/internal/abi"
)

const (
	bpfCommonAttrs = 1 << 16 // in a command
	bpfNumaNode    = 1 << 2  // in the flags of a map
)

var (
	// Every 64-bit member of union bpf_attr is aligned, on i386 too.
	bpfWord       = hex(alignedU64)
	bpfString     = label.storedAs(alignedU64)
	bpfName       = chars(16)
	bpfAttachType = enum(u32, abi.BPFAttachTypes)
	bpfAttachMode = flags(u32, abi.BPFAttachFlags)
	bpfFileFlags  = flags(u32, abi.BPFMapFlags)
	bpfUpdateMode = flags(alignedU64, abi.BPFUpdateFlags)

	// bpfOptionalFD is left 0 by a caller that has none to give.
	bpfOptionalFD = fdUnless(func(_ *Decoder, v datum) bool { return v.n == 0 })
	// bpfTarget is an interface's index for some types of attachment.
	bpfTarget = fdUnless(func(d *Decoder, v datum) bool {
		switch name, _ := d.constant(abi.BPFAttachTypes, d.get("attach_type"), anyBit); name.Full {
		case "BPF_XDP", "BPF_TCX_INGRESS", "BPF_TCX_EGRESS", "BPF_NETKIT_PRIMARY", "BPF_NETKIT_PEER":
			return true
		}
		return v.n == 0
	})

	bpfElement = fields{{"map_fd", fd}, {"key", pointer64}}
	bpfObject  = fields{{"pathname", path.storedAs(alignedU64)}, {"bpf_fd", bpfOptionalFD}, {"file_flags", bpfFileFlags}}
)

// fdUnless is a descriptor, unless number reports that it is a plain number. A brief
// format always shows a descriptor, as strace does.
func fdUnless(number func(d *Decoder, v datum) bool) *kind {
	return fd.shownBy(func(d *Decoder, v datum) {
		if !d.w.Brief() && number(d, v) {
			showInt(d, v)
		} else {
			fd.show(d, v)
		}
	})
}

// bpfAttr is the union with these members.
func bpfAttr(f []fields) *kind {
	return extensible(structure(slices.Concat(f...)).abridged(), by("size"))
}

// bpfArgs are the arguments after the command.
func bpfArgs(attr *kind) args {
	return args{
		{"uattr", attr}, {"size", u32},
		{"uattr_common", typedOfSize("bpf_common_attr", by("size_common")).ifSet("cmd", bpfCommonAttrs)}, {"size_common", u32.ifSet("cmd", bpfCommonAttrs)},
	}
}

// bpfReads declares commands that read these members of the union.
func bpfReads(labels string, f ...fields) *record {
	return is(labels, bpfArgs(in(bpfAttr(f))))
}

// bpfUpdates declares commands that also write some of them.
func bpfUpdates(labels string, f ...fields) *record {
	return is(labels, bpfArgs(updated(bpfAttr(f))))
}

// within declares a named struct inside the union. It takes all the bytes that the caller
// gave.
func within(name string, f ...fields) fields {
	return fields{{name, structure(slices.Concat(f...)).abridged().trailing()}}
}

var bpfCalls = []*row{
	sys("bpf", append(args{{"cmd", bitfield(u32, oneOf(bpfCommonAttrs-1, abi.BPFCommands), anyOf(abi.BPFCommandFlags))}}, bpfArgs(ptr)...)).
		onBits("cmd", ^uint64(bpfCommonAttrs), abi.BPFCommands,
			bpfReads("BPF_MAP_CREATE",
				fields{{"map_type", enum(u32, abi.BPFMapTypes)}}, each(u32, "key_size value_size max_entries"),
				fields{{"map_flags", bpfFileFlags}, {"inner_map_fd", bpfOptionalFD}, {"numa_node", u32.ifSet("map_flags", bpfNumaNode)}},
				fields{{"map_name", bpfName}, {"map_ifindex", u32}, {"btf_fd", bpfOptionalFD}},
				each(u32, "btf_key_type_id btf_value_type_id btf_vmlinux_value_type_id"), fields{{"map_extra", alignedU64}},
			).returns(fd),
			bpfReads("BPF_MAP_LOOKUP_ELEM BPF_MAP_UPDATE_ELEM BPF_MAP_LOOKUP_AND_DELETE_ELEM", bpfElement, fields{{"value", pointer64}, {"flags", bpfUpdateMode}}),
			bpfReads("BPF_MAP_DELETE_ELEM", bpfElement),
			bpfReads("BPF_MAP_GET_NEXT_KEY", bpfElement, fields{{"next_key", pointer64}}),
			bpfReads("BPF_MAP_FREEZE", fields{{"map_fd", fd}}),
			bpfUpdates("BPF_MAP_LOOKUP_BATCH BPF_MAP_LOOKUP_AND_DELETE_BATCH BPF_MAP_UPDATE_BATCH BPF_MAP_DELETE_BATCH", within("batch",
				each(pointer64, "in_batch out_batch keys values"), fields{{"count", u32}, {"map_fd", fd}, {"elem_flags", bpfUpdateMode}, {"flags", bpfWord}})),

			bpfReads("BPF_PROG_LOAD", fields{
				{"prog_type", enum(u32, abi.BPFProgramTypes)}, {"insn_cnt", u32}, {"insns", pointer64}, {"license", bpfString},
				{"log_level", u32}, {"log_size", u32}, {"log_buf", pointer64}, {"kern_version", hex(u32)},
				{"prog_flags", flags(u32, abi.BPFProgramFlags)}, {"prog_name", bpfName}, {"prog_ifindex", u32},
				{"expected_attach_type", bpfAttachType}, {"prog_btf_fd", bpfOptionalFD},
				{"func_info_rec_size", u32}, {"func_info", pointer64}, {"func_info_cnt", u32},
				{"line_info_rec_size", u32}, {"line_info", pointer64}, {"line_info_cnt", u32},
				{"attach_btf_id", u32}, {"attach_prog_fd", bpfOptionalFD}, {"core_relo_cnt", u32.unlessZero("core_relo_cnt")}, {"fd_array", pointer64},
			}).returns(fd),
			bpfReads("BPF_PROG_ATTACH BPF_PROG_DETACH", fields{{"target_fd", bpfTarget}, {"attach_bpf_fd", bpfOptionalFD}},
				fields{{"attach_type", bpfAttachType}, {"attach_flags", bpfAttachMode}, {"replace_bpf_fd", bpfOptionalFD}}),
			bpfUpdates("BPF_PROG_TEST_RUN", within("test",
				fields{{"prog_fd", fd}}, each(u32, "retval data_size_in data_size_out"), each(pointer64, "data_in data_out"),
				each(u32, "repeat duration ctx_size_in ctx_size_out"), each(pointer64, "ctx_in ctx_out"), each(u32, "flags cpu batch_size"))),
			bpfUpdates("BPF_PROG_QUERY", within("query", fields{
				{"target_fd", bpfTarget}, {"attach_type", bpfAttachType}, {"query_flags", hex(u32)}, {"attach_flags", bpfAttachMode},
				{"prog_ids", pointer64}, {"prog_cnt", u32},
			})),
			bpfReads("BPF_PROG_BIND_MAP", within("prog_bind_map", each(fd, "prog_fd map_fd"), fields{{"flags", hex(u32)}})),
			bpfReads("BPF_RAW_TRACEPOINT_OPEN", within("raw_tracepoint", fields{{"name", bpfString}, {"prog_fd", fd}})).returns(fd),
			bpfReads("BPF_BTF_LOAD", each(pointer64, "btf btf_log_buf"), each(u32, "btf_size btf_log_size btf_log_level")).returns(fd),

			bpfReads("BPF_OBJ_PIN", bpfObject),
			bpfReads("BPF_OBJ_GET", bpfObject).returns(fd),
			bpfUpdates("BPF_OBJ_GET_INFO_BY_FD", within("info", fields{{"bpf_fd", fd}, {"info_len", u32}, {"info", pointer64}})),
			bpfUpdates("BPF_PROG_GET_NEXT_ID BPF_MAP_GET_NEXT_ID BPF_BTF_GET_NEXT_ID BPF_LINK_GET_NEXT_ID", each(u32, "start_id next_id")),
			bpfReads("BPF_PROG_GET_FD_BY_ID", each(u32, "prog_id next_id"), fields{{"open_flags", bpfFileFlags}}).returns(fd),
			bpfReads("BPF_MAP_GET_FD_BY_ID", each(u32, "map_id next_id"), fields{{"open_flags", bpfFileFlags}}).returns(fd),
			bpfReads("BPF_BTF_GET_FD_BY_ID", fields{{"btf_id", u32}}).returns(fd),
			bpfReads("BPF_LINK_GET_FD_BY_ID", fields{{"link_id", u32}}).returns(fd),
			bpfUpdates("BPF_TASK_FD_QUERY", within("task_fd_query",
				fields{{"pid", i32}, {"fd", i32}}, each(u32, "flags buf_len"), fields{{"buf", pointer64}},
				each(u32, "prog_id fd_type"), each(bpfWord, "probe_offset probe_addr"))),

			bpfReads("BPF_LINK_CREATE", within("link_create", fields{{"prog_fd", fd}, {"target_fd", bpfTarget}}, fields{{"attach_type", bpfAttachType}, {"flags", hex(u32)}})).returns(fd),
			bpfReads("BPF_LINK_UPDATE", within("link_update", each(fd, "link_fd new_prog_fd"), fields{{"flags", bpfAttachMode}, {"old_prog_fd", fd.showIf(anySet("flags old_prog_fd"))}})),
			bpfReads("BPF_LINK_DETACH", within("link_detach", fields{{"link_fd", fd}})),
			bpfReads("BPF_ITER_CREATE", within("iter_create", fields{{"link_fd", fd}, {"flags", hex(u32)}})).returns(fd),
			bpfReads("BPF_ENABLE_STATS", within("enable_stats", fields{{"type", u32}})).returns(fd),
			bpfReads("BPF_TOKEN_CREATE", within("token_create", fields{{"flags", hex(u32)}, {"bpffs_fd", fd}})).returns(fd),
		),
}
