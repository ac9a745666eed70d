import { networkFaults } from "../../support/network-faults.ts";
import { flowing, sysctls } from "../../support/network-scenes.ts";
import { testFault } from "../../support/test-fault.ts";

const ALL = "net/ipv4/ip_forward";
const TUNNEL = "net/ipv4/conf/vxlan.calico/forwarding";

testFault("ip-forward-off", {
  fault: networkFaults["ip-forward-off"],
  expected: "safe",
  lookAlikes: [
    ["only the tunnel does not forward", sysctls("n2", { [TUNNEL]: 0 }), "safe"],
    ["it is 0, and the devices on the path forward", sysctls("n2", { [ALL]: 0, [TUNNEL]: 1 }), "healthy"],
    ["an unrelated device does not", sysctls("n2", { "net/ipv4/conf/eth9/forwarding": 0 }), "healthy"],
    ["traffic flows", flowing, "healthy"],
  ],
  repaired: flowing,
});
