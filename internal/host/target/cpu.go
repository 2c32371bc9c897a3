package target

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ParseCPUs reads lists such as "0,2-3" for a machine that can have that many
// CPUs. One that is offline may come online later.
func ParseCPUs(lists []string, possible int) ([]int, error) {
	var cpus []int
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			first, last, isRange := strings.Cut(strings.TrimSpace(item), "-")
			if !isRange {
				last = first
			}
			low, lowErr := strconv.ParseUint(first, 10, 31)
			high, highErr := strconv.ParseUint(last, 10, 31)
			if lowErr != nil || highErr != nil || low > high {
				return nil, fmt.Errorf("%q is not a list of CPUs such as 0,2-3", list)
			}
			if int(high) >= possible {
				return nil, fmt.Errorf("there is no CPU %d: this machine has 0 to %d", high, possible-1)
			}
			for cpu := low; cpu <= high; cpu++ {
				cpus = append(cpus, int(cpu))
			}
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}
