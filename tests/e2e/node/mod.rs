//! Tests of the appliance, in the sandbox and in a VM.
