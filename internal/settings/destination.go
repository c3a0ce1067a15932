package settings

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/credentials"
)

const (
	serverKey       = "server"
	tokenFileKey    = "token_file"
	defaultGRPCAddr = "127.0.0.1:50051"
)

// Destination is whom a command asks: a server, or else the clusters in Direct.
type Destination struct {
	Server *Server
	Direct Settings
	// Warnings come with an error too.
	Warnings []string
}

// Server is a lagquery server, with what a command shows it.
type Server struct {
	Address string
	// Origin says where the address was set, for errors.
	Origin    string
	Transport credentials.TransportCredentials
	// Token gives the bearer token as it is now. It is nil if there is none.
	Token func() string
}

// AddDestinationFlags adds the flags that say whom a command asks.
func AddDestinationFlags(flags *pflag.FlagSet) {
	flags.String(serverKey, defaultGRPCAddr, "gRPC `host:port` of a lagquery server")
	addCredentialFlags(flags)
	flags.StringSlice(brokersKey, nil, "ask these Kafka brokers, as `host:port,...`, with no server")
	flags.String(flagName(propertiesKey), "", "ask the cluster in this Kafka client properties `file`, with no server")
	flags.String(configKey, "", "ask the clusters in this settings `file`, with no server")
	for _, o := range options {
		if o.aboutKafka {
			o.usage = "with no server: " + o.usage
			o.addFlag(flags)
		}
	}
}

// LoadDestination reads the flags of AddDestinationFlags, and their variables.
func LoadDestination(flags *pflag.FlagSet) (Destination, error) {
	from, err := bindSources(flags)
	if err != nil {
		return Destination{}, err
	}
	direct, err := from.asksKafkaDirectly()
	if err != nil {
		return Destination{}, err
	}
	if !direct {
		server, err := from.server()
		return Destination{Server: server, Warnings: from.warnings}, err
	}
	s, err := Load(flags)
	if err == nil && from.replacesClusters() {
		s.Clusters[0].AllowReset = true // it is the operator's own connection, which Kafka's ACLs govern
	}
	return Destination{Direct: s, Warnings: s.Warnings}, err
}

// asksKafkaDirectly lets a flag for one way beat a variable for the other.
func (from sources) asksKafkaDirectly() (bool, error) {
	given, flagged := from.values.IsSet, from.flagged
	if flagged(serverKey) || flagged(brokersKey) || flagged(propertiesKey) || flagged(configKey) {
		given = flagged
	}
	for _, key := range []string{brokersKey, propertiesKey, configKey} {
		switch {
		case !given(key):
		case given(serverKey):
			return false, fmt.Errorf("%s and %s are both set: ask either a server or Kafka itself", from.origin(serverKey), from.origin(key))
		default:
			return true, from.refuseServerFlags(key)
		}
	}
	for _, o := range options {
		if from.flags.Changed(flagName(o.key)) {
			return false, fmt.Errorf("%s needs --brokers or --config: a server has its own setting", from.origin(o.key))
		}
	}
	return false, nil
}

func (from sources) refuseServerFlags(directKey string) error {
	for _, key := range serverOnlyKeys {
		if from.flags.Changed(flagName(key)) {
			return fmt.Errorf("%s is for a server, and %s asks Kafka itself", from.origin(key), from.origin(directKey))
		}
	}
	return nil
}

func (from sources) server() (*Server, error) {
	address, err := parseAddress(from.values.GetString(serverKey))
	if err != nil {
		return nil, fmt.Errorf("%s: %q is not an address: write the gRPC port's host:port, such as %s",
			from.origin(serverKey), from.values.GetString(serverKey), defaultGRPCAddr)
	}
	transport, token, err := from.serverCredentials(address)
	return &Server{Address: address, Origin: from.origin(serverKey), Transport: transport, Token: token}, err
}

// DestinationArgs repeats the flags that were given to say whom to ask.
func DestinationArgs(given *pflag.FlagSet) []string {
	connection := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddDestinationFlags(connection)
	var args []string
	given.Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.Join(list.GetSlice(), ",")
		}
		if connection.Lookup(flag.Name) != nil {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return append(args, destinationFromVariables(given)...)
}

// destinationFromVariables keeps an undo that is pasted into another shell from reaching another cluster.
func destinationFromVariables(given *pflag.FlagSet) (args []string) {
	for _, key := range []string{serverKey, brokersKey, propertiesKey, configKey} {
		if given.Changed(flagName(key)) {
			return nil
		}
		if value := os.Getenv(envName(key)); value != "" {
			args = append(args, "--"+flagName(key)+"="+value)
		}
	}
	return args
}

// CheckOneDestination keeps a forgotten variable from turning a reset away from the file's clusters.
func CheckOneDestination(flags *pflag.FlagSet) error {
	from, err := bindSources(flags)
	if err != nil || !from.values.IsSet(configKey) || flags.Changed(serverKey) || flags.Changed(brokersKey) || flags.Changed(flagName(propertiesKey)) {
		return err
	}
	for _, key := range []string{brokersKey, propertiesKey} {
		if from.values.IsSet(key) {
			return fmt.Errorf("%s and %s both say which cluster to reset: keep one", from.origin(configKey), from.origin(key))
		}
	}
	return nil
}
