package testkafka

import (
	"context"
	"maps"
	"strings"
)

// StartRealWithListeners starts an Apache Kafka broker with further listeners, given as security
// protocols by name. It returns the address of each by name, and of the usual one as PLAINTEXT.
func StartRealWithListeners(ctx context.Context, protocols map[string]string, settings ...string) (*Cluster, map[string]string, error) {
	protocols = maps.Clone(protocols)
	protocols["PLAINTEXT"], protocols["CONTROLLER"] = "PLAINTEXT", "PLAINTEXT"
	ports, err := freePorts(len(protocols))
	if err != nil {
		return nil, nil, err
	}
	addresses := map[string]string{}
	var listeners, mapping []string
	for name, protocol := range protocols {
		addresses[name] = "127.0.0.1:" + ports[len(listeners)]
		listeners, mapping = append(listeners, name+"://"+addresses[name]), append(mapping, name+":"+protocol)
	}
	c, err := startReal(ctx, []string{addresses["PLAINTEXT"]}, append(settings,
		"listeners="+strings.Join(listeners, ","),
		"listener.security.protocol.map="+strings.Join(mapping, ","),
		"controller.quorum.voters=1@"+addresses["CONTROLLER"]))
	return c, addresses, err
}
