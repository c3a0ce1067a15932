package kafkaclient

import "github.com/lagquery/lagquery/kafkaclient/internal/budget"

type (
	// Budget bounds what reading records costs. Clients that are given the same one share its memory.
	Budget = budget.Process
	// BudgetLimits are in bytes. A zero takes its default.
	BudgetLimits = budget.Limits
	// BudgetMeter is told what one cluster's budget is spent on.
	BudgetMeter = budget.Meter
)

// LeastBudget has the lowest limits that NewBudget accepts.
func LeastBudget() BudgetLimits { return budget.Least }

// NewBudget fails for a limit that is too small to read with.
func NewBudget(limits BudgetLimits) (*Budget, error) { return budget.New(limits) }
