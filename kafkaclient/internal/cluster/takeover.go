package cluster

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

const (
	// takeoverTime is how long a new coordinator may trail the old one before it is believed.
	takeoverTime = 2 * time.Second
	// Older progress than this may well have been undone by a reset or a deletion.
	progressLifetime = 2 * time.Minute
)

// commitsSender has callers try again while a group's new coordinator trails its old one. Until its
// followers have fetched, it answers without an error from before the last commits, and so may even
// deny that the group exists.
func (c *Cluster) commitsSender(n *Node) func(context.Context, []string) (map[string]Commits, error) {
	return func(ctx context.Context, groups []string) (map[string]Commits, error) {
		answers, err := n.sendOffsetFetch(ctx, groups)
		if err != nil {
			return nil, err
		}
		for group, commits := range answers {
			if commits.Err == nil && c.trails(n, group, commits.progress()) {
				answers[group] = Commits{Err: sarama.ErrOffsetsLoadInProgress}
			}
		}
		return answers, nil
	}
}

// trails notes the progress that a coordinator reports, unless it is less than was just handed over.
func (c *Cluster) trails(n *Node, group string, progress int64) bool {
	if _, familiar := n.progress.Recall(group); !familiar {
		c.handOver(group, n)
	}
	if inherited, _ := n.inherited.Recall(group); progress < inherited {
		return true
	}
	if progress > 0 {
		n.progress.Keep(group, progress, progressLifetime)
	} else {
		n.progress.Forget(group) // names that do not exist take no room
	}
	return false
}

func (c *Cluster) handOver(group string, successor *Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, former := range c.nodes {
		if progress, found := former.progress.Recall(group); found && former != successor {
			former.progress.Forget(group)
			successor.inherited.Keep(group, progress, takeoverTime)
		}
	}
}

// progress grows with every commit that moves forward, and is 0 only if there is none.
func (g Commits) progress() (sum int64) {
	const ceiling = 1 << 42 // anyone may commit any number, and the sum must not overflow
	for _, commits := range g.topics {
		for _, c := range commits {
			sum += max(min(c.Offset, ceiling)+1, 0)
		}
	}
	return sum
}
