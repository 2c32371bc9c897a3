package target

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ParseCPUs reads lists such as "0,2-3".
func ParseCPUs(lists []string) ([]int, error) {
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
			if high > math.MaxUint16 {
				return nil, fmt.Errorf("there is no CPU %d", high)
			}
			for cpu := low; cpu <= high; cpu++ {
				cpus = append(cpus, int(cpu))
			}
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}
