package lag

import "math"

// Maybe is a figure that may be unknown. Its zero value is unknown, not zero.
type Maybe[T any] struct {
	Value T
	Known bool
}

// Some returns a known figure.
func Some[T any](value T) Maybe[T] { return Maybe[T]{Value: value, Known: true} }

// Ptr returns the figure as an optional protobuf field.
func (m Maybe[T]) Ptr() *T {
	if !m.Known {
		return nil
	}
	return new(m.Value)
}

// Or returns the figure, or fallback when it is unknown.
func (m Maybe[T]) Or(fallback T) T {
	if !m.Known {
		return fallback
	}
	return m.Value
}

// Sum adds up a figure over items. It is unknown if any one is.
func Sum[E any, T int64 | float64](items []E, figure func(E) Maybe[T]) Maybe[T] {
	var total T
	for _, item := range items {
		m := figure(item)
		if !m.Known {
			return Maybe[T]{}
		}
		total += m.Value
	}
	return Some(total)
}

// Finite is unknown where a value is infinite or no number, too.
func Finite(value float64, known bool) Maybe[float64] {
	if !known || math.IsInf(value, 0) || math.IsNaN(value) {
		return Maybe[float64]{}
	}
	return Some(value)
}

// Least is the smaller of those that are known.
func Least(a, b Maybe[float64]) Maybe[float64] {
	if !a.Known || b.Known && b.Value < a.Value {
		return b
	}
	return a
}
