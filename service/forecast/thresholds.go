package forecast

import "time"

// Every threshold of the judgement is here, with its reason. A bare half or two in the code only says "most of" or "more than once".
const (
	// Measuring a rate.
	rateHistory   = 31 * time.Minute      // older rates say little of the next minutes
	rhythmHistory = 200 * time.Second     // holds three commits of the slowest clock
	fewestSteps   = 3                     // steps; fewer cannot show whether a stretch is straight
	sameMoment    = 50 * time.Millisecond // one commit request, or one sample, spans less
	stepJitter    = 0.05                  // share of the rate by which one step alone may be off
	wander        = 0.1                   // share by which a rate varies from second to second, so longer stretches are better
	recurring     = 4                     // swings about the mean that make a pattern; one bulk load makes three
	standsOut     = 4                     // times the next largest burst, that makes one a bulk load
	stretchSteps  = 5                     // each stretch that is tried is shorter than the last by one such part
	pointBudget   = 8192                  // a large pool's older points lie further apart, by a share that is its partitions over this
	fittingRounds = 40                    // of adjusting each topic's cost in turn, after which they hardly change
	batching      = 11 * time.Second      // a steady producer's batches are no further apart
	leastTurn     = 10                    // records that a log misses in a silence, or that wait, too many for chance

	// Comparing two rates. The first three are multiples of their doubt, most others shares of the traffic.
	sureSurplus    = 1.2
	sureDeficit    = 1.5  // an accusation needs more than a promise
	plainDeficit   = 2.5  // and more again on a glimpse of uneven traffic, where one partition in many is always unlucky
	byChance       = 3    // times its square root, by which the luckiest of many counts may be high
	leastChange    = 0.01 // a smaller difference is none
	notableSurplus = 0.03 // a larger one is not called none, however doubtful
	leastRise      = 0.2  // share by which a backlog must have grown, for that alone to show a deficit
	trickle        = 0.1  // a partition with less of a pool's traffic, as one for retries, decides nothing
	mostDoubt      = 0.15 // with more, equal rates mean nothing
	drift          = 0.04 // how far each rate may yet stray from a perfect measurement

	// Being at the end of the log.
	nearEnd      = 10 * time.Second       // as the gate's default rule has it
	inFlight     = 250 * time.Millisecond // of traffic that arrives between a fetch and its commit
	leastBacklog = time.Second            // a consumer short of capacity is soon further behind than this
	strayOffsets = 2                      // a marker, and a record in hand
	mirrorStep   = 101                    // records by which MirrorMaker rounds a commit down, under its default offset.lag.max
	smallBurst   = 50                     // records that may arrive at once without making a backlog

	// Transactions.
	transactionTimeout = time.Minute     // a producer's default
	longestTransaction = 2 * time.Minute // a longer one is an incident, and what it hid is a backlog

	// Waiting for a commit.
	lateFactor     = 2                // times the usual wait
	lateSlack      = time.Second      // on top, for the timing of samples
	slowestClock   = time.Minute      // between commits, among clients' defaults: Connect's
	usualClock     = 5 * time.Second  // and most others'
	streamsClock   = 30 * time.Second // and Kafka Streams'
	habitShare     = 0.25             // of all waiting, that waits of a length must make up to be a habit
	plainStall     = 10 * time.Second // the least wait that is a stall when the owner is gone, or busy with other records
	soonestStall   = 30 * time.Second // the least otherwise: garbage collection and one slow record take less
	clientTimeout  = time.Minute      // for which a client awaits a frozen broker's answer, before it looks for the next leader: librdkafka's default
	longestBatch   = 2 * time.Minute  // that a consumer may take over one fetch of a backlog, however short stall_after is
	longestPoll    = 5 * time.Minute  // that a client allows by default, in max.poll.interval.ms
	longestTurn    = 10 * time.Minute // that a partition may await while it keeps changing hands, if the group's lag shrinks
	turnsToOverrun = 4                // in one round of a poll loop, commits can show a partition two turns
	retryShare     = 0.01             // of a stuck partition's traffic, at which another topic's few records cannot be what keeps its owner busy
	newerRecords   = 5 * time.Second  // by which a sibling must be ahead, to have passed a partition over
	apartTurns     = 20 * time.Second // between two commits near the end, which are then not of one turn
	comparedPeers  = 8                // partitions; in a fair loop any few tell
	lastWords      = 2 * time.Second  // a member's final commit may be noticed this long after it left

	// Habits.
	periodSpread   = 1.5                     // the longest period of a job over its shortest, and a slow checkpoint over a usual one
	rememberedRuns = 7                       // of a job: enough to outvote two odd periods
	startJitter    = 3 * time.Second         // by which a job's members may join late
	sessionTimeout = 45 * time.Second        // for which a member is listed after it has gone, by default
	awayShare      = 0.1                     // of its period, for which a job has no members
	restingTime    = 1200 * time.Millisecond // a record in hand would be done by then
	severalRecords = 4                       // too many to be one record in hand
	burstFactor    = 2                       // times the present traffic at which a burst arrived
	sharedSpeed    = 1.5                     // times one partition's speed, at which its siblings were plainly at work beside it
	unevenFactor   = 2                       // times its pool's doubt, that a partition shows when it takes turns

	// Watching for longer adds little after these.
	briefLook         = 3 * time.Second  // of a quiet log, or of commits at its end
	longLook          = 20 * time.Second // of any rate
	clearLead         = 12               // times the doubt by which two rates differ
	endlessRebalances = 10               // for each member, far more than any deploy takes
	// LoopShowsIn is how much history it takes to rule out a loop of rebalances.
	LoopShowsIn = 30 * time.Second
	calmTime    = 8 * time.Second // since a rebalance, to see whether another follows

	// Looking hours ahead. The thresholds of the traffic's shape are in its own package.
	trafficHolds  = 10 * time.Minute  // for this long, traffic strays by no more than drift
	hourlyDrift   = 0.4               // share by which real traffic may stray in the hour after that
	leastDistance = 5 * time.Minute   // a group that holds a shorter one is not looked at again in the light of past days
	longestDelay  = 45 * time.Minute  // that is taken for deliberate, unless a daily peak would have left the same backlog
	likeBacklog   = 2                 // times more or less than the usual backlog, that a daily peak still accounts for
	endlessView   = time.Hour         // of a projection at the present rate that never reaches zero
	cyclesView    = 48 * time.Hour    // and of one under a daily shape
	maxSeconds    = 100 * 365 * 86400 // as good as for ever, and within what a time.Duration holds
	viewPoints    = 48                // in a projection

	// Reporting.
	longestWindow         = 5 * time.Minute  // that the API allows
	rebalancePause        = 10 * time.Second // that scaling may cost, beside finishing the batch in hand
	thinMargin            = 0.1              // share of the traffic
	farFactor, farSeconds = 30, 30 * 60      // an estimate is far at both this many times its history, and this many seconds
)
