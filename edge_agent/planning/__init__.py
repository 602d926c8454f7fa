"""The plan and the ledger, and the model of the home behind both. None of it steers the pump."""
