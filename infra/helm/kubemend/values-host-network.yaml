# Keeps working without the pod network, Services or cluster DNS. Also set `apiServer`.
hostNetwork: true
priorityClassName: system-cluster-critical
