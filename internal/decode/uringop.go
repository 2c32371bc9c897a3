package decode

import (
	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/plan"
)

func uringShape(*event.Call) (abi.ID, *shape) { return abi.Foreign, unknownCall[abi.Foreign]() }

func (p *planner) uring(ops *[plan.MaxUringOps]plan.Call) {
	for op := range ops {
		ops[op].Args = uint8(maxArgs)
		if p.sel.has("io_uring_enter") {
			ops[op].Flags = plan.Selected
		}
	}
}
