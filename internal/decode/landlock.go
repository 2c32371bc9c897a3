package decode

import "sysreel/internal/abi"

var (
	landlockFiles = flags(u64, abi.LandlockFileAccess)
	landlockPorts = flags(u64, abi.LandlockNetAccess)

	landlockRuleset = structure(fields{
		{"handled_access_fs", landlockFiles}, {"handled_access_net", landlockPorts}, {"scoped", flags(u64, abi.LandlockScopes)},
	})
)

func landlockRule(attr *kind) args {
	return args{{"rule_attr", attr}, {"flags", flags(u32, abi.LandlockRuleFlags)}}
}

var landlockCalls = []*row{
	// With any flag the call is a query, whose result is a number.
	sys("landlock_create_ruleset", args{{"attr", in(extensible(landlockRuleset, by("size")))}, {"size", ulong}, {"flags", flags(u32, abi.LandlockCreateFlags)}}).
		returns(either("flags", anyBit, i32, fd)),
	sys("landlock_add_rule", append(args{{"ruleset_fd", fd}, {"rule_type", enum(u32, abi.LandlockRuleTypes)}}, landlockRule(ptr)...)).on("rule_type", abi.LandlockRuleTypes,
		is("LANDLOCK_RULE_PATH_BENEATH", landlockRule(in(structure(fields{{"allowed_access", landlockFiles}, {"parent_fd", fd}}).packed()))),
		is("LANDLOCK_RULE_NET_PORT", landlockRule(in(structure(fields{{"allowed_access", landlockPorts}, {"port", u64}})))),
	),
	sys("landlock_restrict_self", args{{"ruleset_fd", fd}, {"flags", flags(u32, abi.LandlockRestrictFlags)}}),
}
