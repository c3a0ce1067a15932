package kafkaclient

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
func (c *Client) commitsSender(n *node) func(context.Context, []string) (map[string]groupCommits, error) {
	return func(ctx context.Context, groups []string) (map[string]groupCommits, error) {
		answers, err := n.sendOffsetFetch(ctx, groups)
		if err != nil {
			return nil, err
		}
		for group, commits := range answers {
			if commits.err == nil && c.trails(n, group, commits.progress()) {
				answers[group] = groupCommits{err: sarama.ErrOffsetsLoadInProgress}
			}
		}
		return answers, nil
	}
}

// trails notes the progress that a coordinator reports, unless it is less than was just handed over.
func (c *Client) trails(n *node, group string, progress int64) bool {
	if _, familiar := n.progress.recall(group); !familiar {
		c.handOver(group, n)
	}
	if inherited, _ := n.inherited.recall(group); progress < inherited {
		return true
	}
	if progress > 0 {
		n.progress.keep(group, progress, progressLifetime)
	} else {
		n.progress.cache.Remove(group) // names that do not exist take no room
	}
	return false
}

func (c *Client) handOver(group string, heir *node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, former := range c.nodes {
		if progress, found := former.progress.recall(group); found && former != heir {
			former.progress.cache.Remove(group)
			heir.inherited.keep(group, progress, takeoverTime)
		}
	}
}

// progress grows with every commit that moves forward, and is 0 only if there is none.
func (g groupCommits) progress() (sum int64) {
	const ceiling = 1 << 42 // anyone may commit any number, and the sum must not overflow
	for _, blocks := range g.topics {
		for _, block := range blocks {
			sum += max(min(block.Offset, ceiling)+1, 0)
		}
	}
	return sum
}
