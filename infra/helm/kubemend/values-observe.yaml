# Reads the API and nothing else: no write, no probe pod, no Secret.
# Add `probes.enabled=true` to have causes confirmed on the nodes.
mode: observe
