import { secureHeaders } from "hono/secure-headers";

const SELF = ["'self'"];
const NONE = ["'none'"];

export const strictHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  // With no referrer at all, a browser would send "Origin: null" on our own forms.
  referrerPolicy: "same-origin",
  xFrameOptions: "DENY",
  // It would bind every port and subdomain of this host name, which is for the site to decide.
  strictTransportSecurity: false,
});
