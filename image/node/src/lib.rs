//! PID 1 of the appliance and the node's services.
